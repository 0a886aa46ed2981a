package store

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
)

const (
	hubOrigin = "https://huggingface.co"
	maxToken  = 64 << 10
)

// bearerToken returns the token for a source's origin, or "". A file is read
// for every request, so that a long mount picks up a renewed token.
func bearerToken(origin string) (string, error) {
	if token := os.Getenv("PARQUETFS_TOKEN"); token != "" {
		return cleanToken(token, "$PARQUETFS_TOKEN")
	}
	if path := os.Getenv("PARQUETFS_TOKEN_FILE"); path != "" {
		token, err := readToken(path)
		if err != nil {
			// Not the path, in case it is a token, and not wrapped, lest the
			// table seem to be what is missing.
			return "", errors.New("cannot read the file that $PARQUETFS_TOKEN_FILE names: " + err.Error())
		}
		return cleanToken(token, "the file that $PARQUETFS_TOKEN_FILE names")
	}
	if origin != hubOrigin {
		return "", nil
	}
	if token := os.Getenv("HF_TOKEN"); token != "" {
		return cleanToken(token, "$HF_TOKEN")
	}
	token, _ := readToken(hubTokenPath()) // most users have none
	return cleanToken(token, hubTokenPath())
}

// hubTokenPath is where the Hub's own tools keep the token after a login.
func hubTokenPath() string {
	cache, _ := os.UserCacheDir()
	home := cmp.Or(os.Getenv("HF_HOME"), filepath.Join(cache, "huggingface"))
	return cmp.Or(os.Getenv("HF_TOKEN_PATH"), filepath.Join(home, "token"))
}

func readToken(path string) (string, error) {
	file, err := folder{os.Stat, os.OpenFile}.openRegular(path)
	if err != nil {
		return "", err
	}
	defer file.Close()
	data, err := io.ReadAll(io.LimitReader(file, maxToken+1))
	return string(data), withoutPath(err)
}

func cleanToken(token, where string) (string, error) {
	token = strings.TrimPrefix(strings.TrimSpace(strings.TrimPrefix(token, "\ufeff")), "Bearer ")
	if len(token) > maxToken || strings.ContainsFunc(token, func(r rune) bool { return r <= ' ' || r > '~' }) {
		return "", fmt.Errorf("%s must hold the token alone, as one line of ASCII", where)
	}
	return token, nil
}
