package hub

import (
	"fmt"
	"io/fs"
	"os"
	"path"
	"slices"
	"strings"
)

// lister finds the files of a folder, and those that its links lead to.
type lister struct {
	*packer
	output                 fs.FileInfo
	names, hidden, special []string
}

func (p *packer) list(top fs.FileInfo) ([]string, error) {
	l := &lister{packer: p}
	l.output, _ = os.Stat(p.out) // it may not exist yet
	err := l.folder(".", []fs.FileInfo{top})
	p.notifyLeftOut("hidden files are not packed", l.hidden)
	p.notifyLeftOut("only regular files, and links to them, are packed", l.special)
	slices.Sort(l.names)
	return l.names, err
}

// folder lists the last of a chain of folders.
func (l *lister) folder(dir string, chain []fs.FileInfo) error {
	entries, err := os.ReadDir(l.path(dir))
	if err != nil {
		return err
	}
	for _, entry := range entries {
		name := path.Join(dir, entry.Name())
		switch {
		case strings.HasPrefix(entry.Name(), "."), entry.Name() == "__MACOSX":
			l.addHidden(name)
		case entry.Type().IsRegular():
			l.names = append(l.names, name)
		default:
			if err := l.follow(name, chain); err != nil {
				return err
			}
		}
	}
	return l.ctx.Err()
}

func (l *lister) addHidden(name string) {
	if info, err := os.Stat(l.path(name)); err != nil || !l.isOurs(info) {
		l.hidden = append(l.hidden, name)
	}
}

// isOurs reports whether a folder is the output, or a part of writing it.
func (l *lister) isOurs(info fs.FileInfo) bool {
	return os.SameFile(info, l.output) || l.draft != nil && l.draft.IsScratch(info)
}

// follow lists a folder, a link or a special file.
func (l *lister) follow(name string, chain []fs.FileInfo) error {
	info, err := os.Stat(l.path(name))
	switch {
	case err != nil && isMedia(name):
		return fmt.Errorf("%w; repair the link, or remove it", err)
	case err == nil && info.Mode().IsRegular():
		l.names = append(l.names, name)
	case err != nil, !info.IsDir():
		l.special = append(l.special, name)
	case l.isOurs(info):
	case slices.ContainsFunc(chain, func(above fs.FileInfo) bool { return os.SameFile(above, info) }):
		return fmt.Errorf("%s is a link to a folder that it is in; remove it", l.path(name))
	default:
		return l.folder(name, append(chain, info))
	}
	return nil
}
