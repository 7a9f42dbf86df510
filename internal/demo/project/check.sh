# check.sh [FUNCTION] checks shop.sh, or one of its functions.
source ./shop.sh
only=${1-}
status=0

expect() {
	local want=$1 got
	shift
	[[ -z $only || $only == "$1" ]] || return 0
	got=$("$@")
	if [[ $got == "$want" ]]; then
		echo "ok    $* = $got"
	else
		echo "FAIL  $* = $got, want $want"
		status=1
	fi
}

expect 750 subtotal 250 3
expect 900 discount 1000 10
expect 0 shipping 5000
exit $status
