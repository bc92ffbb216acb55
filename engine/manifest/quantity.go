package manifest

import (
	"bytes"
	"fmt"
)

// Parsing or comparing a quantity expands it to all its digits, which for
// 1e-999999999 takes hours. So its text is judged before it is parsed.
const (
	maxQuantityDigits = 1000
	maxExponentDigits = 3
)

var oversizedDetail = fmt.Sprintf("a quantity may have at most %d digits, and %d in its exponent",
	maxQuantityDigits, maxExponentDigits)

// significantDigits returns the parts of a quantity's text that make it costly:
// its number and its exponent, without signs and leading zeros.
func significantDigits(text []byte) (number, exponent []byte) {
	text = bytes.TrimSpace(text)
	length := numeralLength(text)
	if length == 0 && len(text) > 0 && text[0] != 'e' && text[0] != 'E' {
		return nil, nil
	}
	number, suffix := text[:length], text[length:]
	if len(suffix) > 0 && (suffix[0] == 'e' || suffix[0] == 'E') && numeralLength(suffix[1:]) == len(suffix)-1 {
		exponent = suffix[1:]
	}
	return bytes.TrimLeft(number, "+-0"), bytes.TrimLeft(exponent, "+-0")
}

// oversized reports whether text, read as a quantity, is past the limits.
func oversized(text []byte) bool {
	number, exponent := significantDigits(text)
	return len(number) > maxQuantityDigits || len(exponent) > maxExponentDigits
}

// shrink overwrites an oversized quantity with one of the same length that is
// within the limits. It stays far outside an int64's range and keeps its last
// digits, so a scheduler converts it to the same int64. A long fraction, which
// no API server stores, stays oversized.
func shrink(text []byte) {
	number, exponent := significantDigits(text)
	if !bytes.ContainsAny(exponent, ".+-") && len(exponent) > maxExponentDigits {
		copy(exponent, append(zeros(len(exponent)-maxExponentDigits), "999"...))
	}
	if !bytes.ContainsAny(number, ".+-") && len(number) > maxQuantityDigits {
		copy(number, append(zeros(len(number)-maxQuantityDigits), '1'))
	}
}

func zeros(n int) []byte { return bytes.Repeat([]byte("0"), n) }

// numeralLength counts the signs, digits and points that text starts with.
func numeralLength(text []byte) int {
	for i, c := range text {
		if (c < '0' || c > '9') && c != '.' && c != '+' && c != '-' {
			return i
		}
	}
	return len(text)
}
