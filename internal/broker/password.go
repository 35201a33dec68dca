package broker

import (
	"crypto/md5" //nolint:gosec // to import RabbitMQ's oldest hashes
	"crypto/pbkdf2"
	"crypto/rand"
	"crypto/sha256"
	"crypto/sha512"
	"crypto/subtle"
	"encoding/binary"
	"fmt"
	"hash"
	"slices"
)

// The ways to hash a password. All but the first are RabbitMQ's: a 4-byte
// salt, then the hash of the salt and the password.
const (
	// PBKDF2 is a big-endian u32 of rounds, a 16-byte salt and a 32-byte key, with HMAC-SHA-256.
	PBKDF2 = "warren_password_hashing_pbkdf2"
	SHA256 = "rabbit_password_hashing_sha256"
	SHA512 = "rabbit_password_hashing_sha512"
	MD5    = "rabbit_password_hashing_md5"
)

const (
	rabbitSaltBytes = 4

	pbkdf2Rounds    = 600_000 // OWASP's figure for HMAC-SHA-256
	maxPBKDF2Rounds = 10_000_000
	pbkdf2Prefix    = 4 + 16
)

func rabbitHash(algorithm string) hash.Hash {
	switch algorithm {
	case SHA256:
		return sha256.New()
	case SHA512:
		return sha512.New()
	case MD5:
		return md5.New() //nolint:gosec // see the import
	}
	return nil
}

// CheckAlgorithm fails for a name that is none of the ways to hash a password.
func CheckAlgorithm(algorithm string) error {
	if algorithm != PBKDF2 && rabbitHash(algorithm) == nil {
		return fmt.Errorf("unknown password hashing algorithm '%s': use %s, %s, %s or %s", algorithm, PBKDF2, SHA256, SHA512, MD5)
	}
	return nil
}

// HashPassword hashes with a new salt, by an algorithm that CheckAlgorithm accepts.
func HashPassword(algorithm, password string) []byte {
	prefix := make([]byte, pbkdf2Prefix)
	_, _ = rand.Read(prefix) // it never fails
	if algorithm == PBKDF2 {
		binary.BigEndian.PutUint32(prefix, pbkdf2Rounds)
	}
	return rehash(algorithm, prefix, password)
}

// rehash hashes a password with the salt that a stored hash starts with. It
// returns nil if that is malformed.
func rehash(algorithm string, stored []byte, password string) []byte {
	if h := rabbitHash(algorithm); h != nil && len(stored) >= rabbitSaltBytes {
		salt := slices.Clone(stored[:rabbitSaltBytes])
		h.Write(salt)
		h.Write([]byte(password))
		return h.Sum(salt)
	}
	if algorithm != PBKDF2 || len(stored) < pbkdf2Prefix || binary.BigEndian.Uint32(stored) > maxPBKDF2Rounds {
		return nil
	}
	key, err := pbkdf2.Key(sha256.New, password, stored[4:pbkdf2Prefix], int(binary.BigEndian.Uint32(stored)), sha256.Size)
	if err != nil {
		return nil
	}
	return slices.Concat(stored[:pbkdf2Prefix], key)
}

func passwordMatches(algorithm string, stored []byte, password string) bool {
	return len(stored) > 0 && subtle.ConstantTimeCompare(rehash(algorithm, stored, password), stored) == 1
}
