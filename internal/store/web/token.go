package web

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/parquetfs/parquetfs/internal/store"
)

const maxToken = 64 << 10

// BearerToken returns the token for a source's origin, or "". A file is read
// for every request, so that a long mount picks up a renewed token.
func BearerToken(origin string) (string, error) {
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
	return HubToken(origin)
}

// OwnTokenVariable names the setting that comes before the Hub's, if one is set.
func OwnTokenVariable() string {
	for _, name := range []string{"PARQUETFS_TOKEN", "PARQUETFS_TOKEN_FILE"} {
		if os.Getenv(name) != "" {
			return "$" + name
		}
	}
	return ""
}

// HubToken returns the token that the Hub's own tools would send to an origin, or "".
func HubToken(origin string) (string, error) {
	withheld := slices.Contains([]string{"1", "ON", "YES", "TRUE"}, strings.ToUpper(os.Getenv("HF_HUB_DISABLE_IMPLICIT_TOKEN")))
	if withheld || !store.IsHubOrigin(origin) {
		return "", nil
	}
	for _, name := range []string{"HF_TOKEN", "HUGGING_FACE_HUB_TOKEN"} {
		if token := os.Getenv(name); token != "" {
			return cleanToken(token, "$"+name)
		}
	}
	token, _ := readToken(hubTokenPath()) // most users have none
	return cleanToken(token, hubTokenPath())
}

// hubTokenPath is where the Hub's own tools keep the token after a login.
func hubTokenPath() string {
	home := cmp.Or(os.Getenv("HF_HOME"), cmp.Or(os.Getenv("XDG_CACHE_HOME"), "~/.cache")+"/huggingface")
	path := cmp.Or(os.Getenv("HF_TOKEN_PATH"), home+"/token")
	if rest, ok := strings.CutPrefix(path, "~/"); ok {
		user, _ := os.UserHomeDir()
		path = filepath.Join(user, rest)
	}
	return os.ExpandEnv(path)
}

func readToken(path string) (string, error) {
	file, err := store.OpenRegular(path)
	if err != nil {
		return "", err
	}
	defer file.Close()
	data, err := io.ReadAll(io.LimitReader(file, maxToken+1))
	return string(data), store.WithoutPath(err)
}

func cleanToken(token, where string) (string, error) {
	token = strings.TrimPrefix(strings.TrimSpace(strings.TrimPrefix(token, "\ufeff")), "Bearer ")
	if len(token) > maxToken || strings.ContainsFunc(token, func(r rune) bool { return r <= ' ' || r > '~' }) {
		return "", fmt.Errorf("%s must hold the token alone, as one line of ASCII", where)
	}
	return token, nil
}
