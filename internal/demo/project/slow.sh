# Stands for a long command. It counts its starts, tells the demo that it is
# running, and then blocks until it is killed.
echo start >>"$DEMO_SIGNALS/starts"
echo running >"$DEMO_SIGNALS/running"
read -r <"$DEMO_SIGNALS/never"
