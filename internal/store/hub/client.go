package hub

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"iter"
	"net/url"
	"regexp"
	"strings"

	"github.com/parquetfs/parquetfs/internal/store"
	"github.com/parquetfs/parquetfs/internal/store/remote"
	"github.com/parquetfs/parquetfs/internal/store/web"
)

const (
	maxHubAnswer = 32 << 20
	maxHubPages  = 50_000
)

// client asks the Hub about one repository.
type client struct {
	store  *store.Store
	remote *remote.Client
	store.HubRepo
	// onlyReferenced is set if no source is on this Hub, which then gets only its own token.
	onlyReferenced bool
}

var errNotHub = errors.New("the answer is not that of a Hugging Face Hub; check $HF_ENDPOINT, and any proxy")

// source makes the requests for a URL. Only the endpoint's origin gets the token.
func (c *client) source(location string) (*web.Source, error) {
	endpoint, err := web.Parse(c.Endpoint)
	if err != nil {
		return nil, fmt.Errorf("$HF_ENDPOINT: %w", err)
	}
	u, err := web.Parse(location)
	if err != nil {
		return nil, err
	}
	source := web.NewSource(c.store, u)
	source.Origin, source.Token, source.HubAdvice = store.Origin(endpoint), web.BearerToken, c.advice
	if c.onlyReferenced {
		source.Token = web.HubToken
	}
	return source, nil
}

// head returns the commit that a revision names now.
func (c *client) head(ctx context.Context, revision string) (string, error) {
	body, _, err := c.ask(ctx, c.API()+"/revision/"+url.PathEscape(revision)+"?expand=sha")
	if err != nil {
		return "", err
	}
	var answer struct{ SHA string }
	if json.Unmarshal(body, &answer) != nil || !hubCommit.MatchString(answer.SHA) {
		return "", errNotHub
	}
	return answer.SHA, nil
}

// ask calls the API, and returns its answer and the URL of the next page, if any.
func (c *client) ask(ctx context.Context, location string) (body []byte, next string, err error) {
	source, err := c.source(location)
	if err != nil {
		return nil, "", err
	}
	err = c.remote.Retry(ctx, func() (bool, error) {
		response, err := source.Get(ctx, "", "")
		if err != nil {
			return false, err
		}
		defer response.Body.Close()
		body, err = io.ReadAll(io.LimitReader(response.Body, maxHubAnswer+1))
		if err != nil {
			return false, remote.CutShort(err)
		}
		if len(body) > maxHubAnswer {
			return false, fmt.Errorf("the server's answer is over the limit of %d MiB; check that $HF_ENDPOINT is a Hugging Face Hub", maxHubAnswer>>20)
		}
		next, err = c.nextPage(source.Answered(), strings.Join(response.Header.Values("Link"), ","))
		return false, err
	})
	return body, next, err
}

// pages gives each page of an answer in turn.
func (c *client) pages(ctx context.Context, first string) iter.Seq2[[]byte, error] {
	return func(yield func([]byte, error) bool) {
		seen := map[[sha256.Size]byte]bool{}
		for location := first; location != ""; {
			key := sha256.Sum256([]byte(location))
			if seen[key] || len(seen) == maxHubPages {
				yield(nil, fmt.Errorf("the pages of the Hub's listing go round in a circle, or are more than %d", maxHubPages))
				return
			}
			seen[key] = true
			page, next, err := c.ask(ctx, location)
			if !yield(page, err) || err != nil {
				return
			}
			location = next
		}
	}
}

var (
	linkValue = regexp.MustCompile(`<([^>]*)>([^<]*)`)
	relNext   = regexp.MustCompile(`(?i);\s*rel\s*=\s*(next\b|"([^"]* )?next( [^"]*)?")`)
)

// nextPage reads the Link header of the page at a URL.
func (c *client) nextPage(at *url.URL, header string) (string, error) {
	for _, link := range linkValue.FindAllStringSubmatch(header, -1) {
		if relNext.MatchString(link[2]) {
			next, err := at.Parse(link[1])
			if err != nil || !store.IsHTTP(next.Scheme) {
				return "", errors.New("the link to the listing's next page is not an http:// or https:// URL")
			}
			return c.onEndpoint(next), nil
		}
	}
	return "", nil
}

// onEndpoint moves a URL's path and query onto the endpoint. A mirror passes on the
// Hub's own links, and its users may be unable to reach the Hub.
func (c *client) onEndpoint(u *url.URL) string {
	endpoint, err := web.Parse(c.Endpoint)
	if err != nil {
		return u.String()
	}
	return c.Endpoint + "/" + strings.TrimPrefix(strings.TrimPrefix(u.RequestURI(), endpoint.EscapedPath()+"/"), "/")
}
