package a

func exempt() { go exempt() }
