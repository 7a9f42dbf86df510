# Prices for a small shop, in cents.

# subtotal PRICE QUANTITY
subtotal() {
	echo $(($1 + $2))
}

# discount AMOUNT PERCENT: what is left to pay.
discount() {
	echo $(($1 * $2 / 100))
}

# shipping AMOUNT: free from 50.00 up.
shipping() {
	echo $(($1 > 5000 ? 0 : 499))
}
