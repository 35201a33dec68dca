package broker

import (
	"bytes"
	"encoding/base64"
	"strings"
	"testing"
)

// These were made outside Go, from the salt 908DC60A and the password "test12".
var importedHashes = map[string]string{
	SHA256: "kI3GCqW5JLMJa4iX1lo7X4D6XbYqlLgxIs30+P6tENUV2POR",
	SHA512: "kI3GChuNuIYf8lRbCCxZjgjKwsY19ns6+uFO0zcXRBGA/XGJPYD8OWMy7EB8TaOmAzjP2azv84GbINYwX2cDWb4DHnc=",
	MD5:    "kI3GChNpte2FApYFXScl+0dIluk=",
	PBKDF2: "AAAACpCNxgqQjcYKkI3GCpCNxgrlsh2StK3MSiBTK1aLGBpGYw55+1ElSOK3TVKS4/KI9g==", // 10 rounds, and the salt four times
}

func TestImportedHashesMatchOnlyTheirPassword(t *testing.T) {
	for algorithm, encoded := range importedHashes {
		hash, err := base64.StdEncoding.DecodeString(encoded)
		if err != nil {
			t.Fatal(err)
		}
		for password, want := range map[string]bool{"test12": true, "test13": false, "": false} {
			if got := passwordMatches(algorithm, hash, password); got != want {
				t.Errorf("%s with %q: got %v", algorithm, password, got)
			}
		}
		for length := range hash {
			if passwordMatches(algorithm, hash[:length], "test12") {
				t.Errorf("%s: a hash cut to %d bytes matches", algorithm, length)
			}
		}
	}
}

func TestNewHashesAreSaltedAndMatch(t *testing.T) {
	for _, algorithm := range []string{SHA256, SHA512, MD5} {
		first, second := HashPassword(algorithm, "secret"), HashPassword(algorithm, "secret")
		if bytes.Equal(first, second) || !passwordMatches(algorithm, first, "secret") {
			t.Errorf("%s: got %x and %x", algorithm, first, second)
		}
	}
}

func TestHashThatWouldTakeHoursMatchesNothing(t *testing.T) {
	if passwordMatches(PBKDF2, bytes.Repeat([]byte{0xff}, pbkdf2Prefix+32), "secret") {
		t.Error("it matches")
	}
}

func TestUnknownAlgorithmIsRefusedWithTheChoices(t *testing.T) {
	for algorithm := range importedHashes {
		if err := CheckAlgorithm(algorithm); err != nil {
			t.Error(err)
		}
		if err := CheckAlgorithm("bcrypt"); err == nil || !strings.Contains(err.Error(), algorithm) {
			t.Errorf("got %v, want an error that offers %s", err, algorithm)
		}
	}
}
