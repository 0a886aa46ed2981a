package curatetest

import (
	"bytes"
	"errors"
	"fmt"
	"image"
	"image/png"
	"os"
	"path"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/parquetfs/parquetfs/internal/testutil"
)

// tree makes calls in the folder of a split.
type tree struct{ dir string }

func (t tree) in(name string) string { return path.Join(t.dir, name) }

func (t tree) has(name string) bool {
	_, err := os.Stat(t.in(name))
	return err == nil
}

func (t tree) write(name string, data []byte) error {
	return errors.Join(os.MkdirAll(path.Dir(t.in(name)), 0o755), os.WriteFile(t.in(name), data, 0o644))
}

func (t tree) remove(name string) error { return os.Remove(t.in(name)) }

func (t tree) rename(from, to string) error {
	return errors.Join(os.MkdirAll(path.Dir(t.in(to)), 0o755), os.Rename(t.in(from), t.in(to)))
}

func (t tree) copy(from, to string) error {
	data, err := os.ReadFile(t.in(from))
	return errors.Join(err, t.write(to, data))
}

func sidecarOf(name string) string { return strings.TrimSuffix(name, path.Ext(name)) + ".txt" }

// moveSidecar is for the file that moves from one name to the other.
func (t tree) moveSidecar(from, to string) error {
	if !t.has(sidecarOf(from)) {
		return nil
	}
	return t.rename(sidecarOf(from), sidecarOf(to))
}

func (t tree) moveBoth(from, to string) error {
	return errors.Join(t.rename(from, to), t.moveSidecar(from, to))
}

func (t tree) removeBoth(name string) error {
	_ = t.remove(sidecarOf(name)) // a null has none
	return t.remove(name)
}

// saves are the ways in which programs give a file new bytes.
var saves = []func(t tree, name string, data []byte) error{
	tree.write,
	func(t tree, name string, data []byte) error { return errors.Join(t.remove(name), t.write(name, data)) },
	func(t tree, name string, data []byte) error { // sed -i
		draft := path.Join(path.Dir(name), "sedXYZ")
		return errors.Join(t.write(draft, data), t.rename(draft, name))
	},
	func(t tree, name string, data []byte) error { // sed -i.bak
		draft := path.Join(path.Dir(name), "sedXYZ")
		return errors.Join(t.write(draft, data), t.rename(name, name+".bak"), t.rename(draft, name), t.remove(name+".bak"))
	},
	func(t tree, name string, data []byte) error { // vim
		return errors.Join(t.rename(name, name+"~"), t.write(name, data), t.remove(name+"~"))
	},
	func(t tree, name string, data []byte) error { // rsync
		draft := path.Join(path.Dir(name), "."+path.Base(name)+".a1B2c3")
		return errors.Join(t.write(draft, data), t.rename(draft, name))
	},
}

const firstCopy = 2

// moves are the ways in which a file gets another name. From firstCopy on, they make a new file.
var moves = []func(t tree, from, to string) error{
	tree.moveBoth,
	func(t tree, from, to string) error { return errors.Join(t.moveSidecar(from, to), t.rename(from, to)) },
	func(t tree, from, to string) error {
		return errors.Join(t.copy(from, to), t.remove(from), t.moveSidecar(from, to))
	},
	func(t tree, from, to string) error { // out and back
		data, err := os.ReadFile(t.in(from))
		return errors.Join(err, t.remove(from), t.write(to, data), t.moveSidecar(from, to))
	},
}

func pick[T any](s *trial, choices []T) T { return choices[s.random.IntN(len(choices))] }

// unique returns a word that has not been used.
func (s *trial) unique() string {
	s.serial++
	return fmt.Sprint("n", s.serial)
}

// picture returns one that has not been used.
func (s *trial) picture() []byte {
	s.serial++
	var file bytes.Buffer
	testutil.Check(s.t, png.Encode(&file, image.NewGray(image.Rect(0, 0, s.serial, 1))))
	return file.Bytes()
}

func (s *trial) do(what string, edit func(t tree) error) {
	s.t.Helper()
	s.t.Log(what)
	for _, r := range s.replicas() {
		testutil.Check(s.t, edit(tree{dir: r.mount.Path(r.train)}))
	}
}

func (s *trial) forget(r *row) {
	gone := *r
	s.rows = slices.DeleteFunc(s.rows, func(other row) bool { return other == gone })
}

// edit makes one edit to a row of train.
func (s *trial) edit() {
	var rows []*row
	for i := range s.rows {
		if s.rows[i].split == "train" {
			rows = append(rows, &s.rows[i])
		}
	}
	r, other := pick(s, rows), pick(s, rows)
	edits := []func(*row){s.move, s.move, s.writeCaption, s.writeCaption, s.setCaption, s.add, s.litter}
	if !r.isCopy {
		edits = append(edits, s.save, s.save, s.removeCaption)
	}
	if !r.isCopy && !r.hasAttribute { // a file that is converted and back again takes its attribute with it
		edits = append(edits, s.convert)
	}
	if len(rows) > 3 {
		edits = append(edits, s.remove, s.moveToTest)
	}
	// A new file that takes the path of a row may take that row too.
	ownsFile := func(r *row) bool { return r.isOriginal && !r.isCopy }
	if r != other && ownsFile(r) && ownsFile(other) && len(rows) > 3 {
		edits = append(edits, func(r *row) { s.swap(r, other) }, func(r *row) { s.displace(r, other) })
	}
	pick(s, edits)(r)
}

func (s *trial) label() string { return pick(s, []string{"apple", "pear", "plum"}) }

func (s *trial) save(r *row) {
	way, data := s.random.IntN(len(saves)), s.picture()
	s.do(fmt.Sprint("save ", r.path(), " in way ", way), func(t tree) error { return saves[way](t, r.path(), data) })
	r.bytes = checksum(data)
}

func (s *trial) move(r *row) {
	way, from := s.random.IntN(len(moves)), r.path()
	if r.lostSidecar {
		way %= firstCopy
	}
	r.label, r.name = s.label(), pick(s, []string{r.name, s.unique() + ".png"})
	if r.path() != from {
		r.isCopy = r.isCopy || way >= firstCopy
		s.do(fmt.Sprint("move ", from, " to ", r.path(), " in way ", way), func(t tree) error { return moves[way](t, from, r.path()) })
	}
}

func (s *trial) convert(r *row) {
	from, data := r.path(), s.picture()
	r.name = strings.NewReplacer(".png", ".jpg", ".jpg", ".png").Replace(r.name)
	r.bytes = checksum(data)
	s.do("convert "+from, func(t tree) error { return errors.Join(t.write(r.path(), data), t.remove(from)) })
}

func (s *trial) writeCaption(r *row) {
	way, caption, name := s.random.IntN(len(saves)), s.unique(), sidecarOf(r.path())
	s.do(fmt.Sprint("write ", caption, " to ", name, " in way ", way), func(t tree) error {
		if !t.has(name) {
			return t.write(name, []byte(caption))
		}
		return saves[way](t, name, []byte(caption+"\r\n"))
	})
	if !r.hasAttribute {
		r.caption = caption
	}
}

func (s *trial) removeCaption(r *row) {
	name := sidecarOf(r.path())
	if !(tree{dir: s.alone.mount.Dir}).has(name) {
		return
	}
	s.do("remove "+name, func(t tree) error { return t.remove(name) })
	r.lostSidecar = true
	if !r.hasAttribute {
		r.caption = null
	}
}

func (s *trial) setCaption(r *row) {
	r.caption, r.hasAttribute = s.unique(), true
	s.do("set the caption of "+r.path()+" to "+r.caption, func(t tree) error {
		return unix.Setxattr(t.in(r.path()), "user.parquetfs.column.caption", []byte(r.caption), 0)
	})
}

func (s *trial) add(*row) {
	data := s.picture()
	r := row{split: "train", name: s.unique() + ".png", bytes: checksum(data), label: s.label(), caption: null}
	s.do("add "+r.path(), func(t tree) error { return t.write(r.path(), data) })
	s.rows = append(s.rows, r)
}

func (s *trial) litter(r *row) {
	name := path.Join(r.label, pick(s, []string{".DS_Store", "._" + r.name, "." + r.name + ".swp"}))
	s.do("leave "+name, func(t tree) error { return t.write(name, []byte("litter")) })
}

func (s *trial) remove(r *row) {
	s.do("remove "+r.path(), func(t tree) error { return t.removeBoth(r.path()) })
	s.forget(r)
}

// moveToTest takes a row out of the shard that is alone.
func (s *trial) moveToTest(r *row) {
	s.t.Log("move", r.path(), "to test")
	testutil.Check(s.t, tree{dir: s.folder.mount.Path("data/train")}.moveBoth(r.path(), "../test/"+r.path()))
	testutil.Check(s.t, tree{dir: s.alone.mount.Dir}.removeBoth(r.path()))
	r.split = "test"
}

func (s *trial) swap(a, b *row) {
	spare := a.label + "/" + s.unique() + ".png"
	s.do("swap "+a.path()+" and "+b.path(), func(t tree) error {
		return errors.Join(t.moveBoth(a.path(), spare), t.moveBoth(b.path(), a.path()), t.moveBoth(spare, b.path()))
	})
	a.name, a.label, b.name, b.label = b.name, b.label, a.name, a.label
}

func (s *trial) displace(a, b *row) {
	s.do("remove "+b.path()+" and move "+a.path()+" there", func(t tree) error {
		return errors.Join(t.removeBoth(b.path()), t.moveBoth(a.path(), b.path()))
	})
	a.name, a.label = b.name, b.label
	s.forget(b)
}
