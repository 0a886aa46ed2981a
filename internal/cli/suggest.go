package cli

import (
	"slices"
	"strings"
)

// Suggest returns the command that a word may be a slip for, or "".
func (p *Program) Suggest(word string) string {
	var names []string
	for _, c := range p.Commands {
		if slices.Contains(c.Guesses, word) {
			return c.Name
		}
		names = append(names, c.Name)
	}
	return nearest(word, names)
}

// UnknownFlag is the error for a long name that is no flag of c.
func (p *Program) UnknownFlag(c *Command, name string) error {
	var owners []string
	for _, other := range p.Commands {
		if _, ok := other.Flag(name); ok {
			owners = append(owners, other.Name)
		}
	}
	if len(owners) > 0 {
		return Usagef("%s has no flag --%s, which is for %s", c.Name, name, alternatives(owners))
	}
	var names []string
	for _, f := range c.AllFlags() {
		names = append(names, f.Name)
	}
	if near := nearest(name, names); near != "" {
		return Usagef("%s has no flag --%s; did you mean --%s?", c.Name, name, near)
	}
	return Usagef("%s has no flag --%s", c.Name, name)
}

// nearest returns the candidate that is within two slips of word, or that word
// abbreviates, or "".
func nearest(word string, candidates []string) string {
	word = strings.ToLower(word)
	best, bestScore := "", 0
	for _, candidate := range candidates {
		slips := distance(word, candidate)
		if len(word) >= 3 && strings.HasPrefix(candidate, word) {
			slips = min(slips, 1)
		}
		if slips > 2 || slips >= len(word) || slips >= len(candidate) {
			continue
		}
		score := 2 * slips
		if word[0] != candidate[0] { // people seldom miss the first letter
			score++
		}
		if best == "" || score < bestScore {
			best, bestScore = candidate, score
		}
	}
	return best
}

// distance counts the insertions, deletions, replacements and swaps of
// neighbours that turn a into b.
func distance(a, b string) int {
	d := make([][]int, len(a)+1)
	for i := range d {
		d[i] = make([]int, len(b)+1)
		for j := range d[i] {
			switch {
			case i == 0 || j == 0:
				d[i][j] = i + j
			case a[i-1] == b[j-1]:
				d[i][j] = d[i-1][j-1]
			case i > 1 && j > 1 && a[i-1] == b[j-2] && a[i-2] == b[j-1]:
				d[i][j] = 1 + min(d[i-2][j-2], d[i-1][j], d[i][j-1])
			default:
				d[i][j] = 1 + min(d[i-1][j-1], d[i-1][j], d[i][j-1])
			}
		}
	}
	return d[len(a)][len(b)]
}
