package main

import (
	"context"
	"errors"
	"fmt"
	"path"
	"strings"
	"syscall"
	"time"

	"github.com/spf13/cobra"

	"github.com/parquetfs/parquetfs/internal/source"
	"github.com/parquetfs/parquetfs/internal/view"
)

type listing struct {
	*app
	long, recursive bool
	tree            *source.Source
	array           jsonArray[listed]
}

// listed is an element of ls --json. Its fields are promised for good.
type listed struct {
	jsonEntry
	*listedAttr        // absent when there is an error
	Target      string `json:"target,omitempty"`
	RawTarget   []byte `json:"raw_target,omitempty"`
	Checksum    string `json:"checksum,omitempty"`
	Error       string `json:"error,omitempty"`
}

type listedAttr struct {
	Size  int64  `json:"size"`
	Mode  string `json:"mode"`
	UID   uint32 `json:"uid"`
	GID   uint32 `json:"gid"`
	Mtime string `json:"mtime"`
}

func (a *app) lsCommand() *cobra.Command {
	l := &listing{app: a, array: jsonArray[listed]{console: a.console}}
	return withFlags(&cobra.Command{
		Use: "ls SOURCE [PATH]", SuggestFor: []string{"list", "dir", "tree", "find", "ll"},
		Short: "list files, without mounting",
		Long: `Lists the top directory of SOURCE, or PATH in it. If a part of the table is damaged,
			ls says so, lists the rest, and exits with status 1.`,
		Example: `parquetfs ls -lR photos.parquet
			parquetfs ls --json photos.parquet 2024/june`,
		RunE: func(cmd *cobra.Command, operands []string) error {
			return a.withSource(operands[0], func(tree *source.Source) error {
				l.tree = tree
				return l.run(cmd.Context(), strings.Join(operands[1:], ""))
			})
		},
	}, []flag{
		{name: "long", short: "l", help: "show mode, owner, size and time", set: into(&l.long, parseSwitch)},
		{name: "recursive", short: "R", help: "list everything below, by whole path", set: into(&l.recursive, parseSwitch)},
		a.jsonFlag(),
	}, a.readGroups()...)
}

func (l *listing) run(ctx context.Context, name string) error {
	e, name, err := l.find(ctx, name)
	if err != nil {
		return err
	}
	if e.Type == syscall.S_IFDIR {
		err = l.directory(ctx, e.ID, name)
	} else {
		err = l.entry(ctx, name, name, e)
	}
	if err != nil || !l.json {
		return err
	}
	return l.array.end("")
}

// find follows symbolic links, except in the last component.
func (l *listing) find(ctx context.Context, name string) (e view.Entry, found string, err error) {
	e.ID, found, err = view.Follow(ctx, l.tree, name, false)
	if err != nil {
		return e, "", l.pathError(name, err)
	}
	switch attr, err := l.tree.Stat(ctx, e.ID); {
	case err == nil:
		e.Type = attr.Mode & syscall.S_IFMT
	case e.ID == view.Root:
		return e, "", err
	default: // only a file can lack a size
		e.Type = syscall.S_IFREG
	}
	return e, found, nil
}

// directory, like entry, fails only when the output does.
func (l *listing) directory(ctx context.Context, id view.ID, name string) (outputErr error) {
	err := l.tree.List(ctx, id, 0, func(e view.Entry) bool {
		child, label := path.Join(name, e.Name), e.Name
		if l.recursive {
			label = child
		}
		outputErr = l.entry(ctx, child, label, e)
		if outputErr == nil && l.recursive && e.Type == syscall.S_IFDIR {
			outputErr = l.directory(ctx, e.ID, child)
		}
		return outputErr == nil
	})
	if err != nil {
		l.problem(l.pathError(path.Clean(name), err))
	}
	return outputErr
}

func (l *listing) entry(ctx context.Context, name, label string, e view.Entry) error {
	if !l.long && !l.json {
		return l.printf("%s\n", l.shown(label))
	}
	var target, checksum string
	attr, err := l.tree.Stat(ctx, e.ID)
	switch {
	case err != nil:
	case e.Type == syscall.S_IFLNK:
		target, err = l.tree.Readlink(ctx, e.ID)
	case e.Type == syscall.S_IFREG && l.json:
		checksum, err = l.tree.Checksum(ctx, e.ID)
	case e.Type == syscall.S_IFDIR:
		// Stat gives stand-ins for a directory's lost attributes.
		if loss, ok := errors.AsType[*view.Loss](l.tree.Verify(ctx, e.ID)); ok {
			err = loss
		}
	}
	if err != nil {
		l.problem(l.pathError(name, err))
	}

	switch {
	case l.json && err != nil:
		return l.array.add(listed{jsonEntry: newJSONEntry(name, e.Type), Error: err.Error()})
	case l.json:
		element := listed{jsonEntry: newJSONEntry(name, e.Type), Checksum: checksum, listedAttr: &listedAttr{
			attr.Size, fmt.Sprintf("%04o", attr.Mode&0o7777), attr.UID, attr.GID, attr.Mtime.UTC().Format(time.RFC3339Nano),
		}}
		element.Target, element.RawTarget = jsonName(target)
		return l.array.add(element)
	case err != nil:
		return l.printf("%.1s%s %5s %5[3]s %10[3]s %16[3]s %s\n", modeString(e.Type), strings.Repeat("?", 9), "?", l.shown(label))
	case e.Type == syscall.S_IFLNK:
		label += " -> " + target
	}
	return l.printf("%s %5d %5d %10d %s %s\n", modeString(attr.Mode), attr.UID, attr.GID, attr.Size,
		attr.Mtime.Local().Format("2006-01-02 15:04"), l.shown(label))
}

// modeString spells a mode as ls(1) does, which fs.FileMode does not.
func modeString(mode uint32) string {
	text := []byte(view.FileMode(mode & 0o777).String())
	switch mode & syscall.S_IFMT {
	case syscall.S_IFDIR:
		text[0] = 'd'
	case syscall.S_IFLNK:
		text[0] = 'l'
	}
	for i, bit := range []uint32{syscall.S_ISUID, syscall.S_ISGID, syscall.S_ISVTX} {
		execute := &text[3*i+3]
		switch {
		case mode&bit == 0:
		case *execute == 'x':
			*execute = "sst"[i]
		default:
			*execute = "SST"[i]
		}
	}
	return string(text)
}
