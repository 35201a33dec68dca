package wire

// AppendAddress appends an exchange and a routing key as two short strings,
// which is how publish, deliver, return and get-ok all carry them. Each is cut
// to 255 bytes.
func AppendAddress(dst []byte, exchange, key string) []byte {
	return appendShortString(appendShortString(dst, exchange), key)
}

// SplitAddress returns the two parts of an address, which they borrow. Both
// are nil if the address is too short to have two.
func SplitAddress(address []byte) (exchange, key []byte) {
	if len(address) == 0 {
		return nil, nil
	}
	end := 1 + int(address[0])
	if end >= len(address) {
		return nil, nil
	}
	return address[1:end:end], address[end+1:]
}
