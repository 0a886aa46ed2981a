package iceberg

import (
	"cmp"
	"errors"
	"fmt"
	"strconv"
	"strings"

	"github.com/parquetfs/parquetfs/internal/setting"
	"github.com/parquetfs/parquetfs/internal/source/catalog/avrofile"
	"github.com/parquetfs/parquetfs/internal/source/catalog/lake"
)

// manifest is what a snapshot says of one. Its numbers may be lake.Unknown.
type manifest struct {
	path                 string
	specID, length, live int64
	sequence             int64
}

// The contents of a file in a manifest.
const (
	dataContent = iota
	positionContent
	equalityContent
)

// entry is a live file of a manifest.
type entry struct {
	lake.File
	content, sequence int64
	partition         string
	// everywhere is set if the file was written without partitions.
	everywhere bool
	// target is the one data file that a delete file is about, or "".
	target string
	// A deletion vector is a range of its file.
	isVector     bool
	offset, size int64
	equalityIDs  []int32
}

// files returns the data files of a snapshot.
func (r *reader) files(s *snapshot, noVerify bool) ([]*lake.File, error) {
	if s.KeyID != "" {
		return nil, errEncrypted
	}
	manifests, err := r.manifests(s)
	if err != nil {
		return nil, err
	}
	paths := make([]string, len(manifests))
	for i, m := range manifests {
		paths[i] = m.path
	}
	var data []*entry
	var count int
	var pathBytes lake.PathBytes
	deletes := newDeletes(r)
	err = lake.ReadFiles(r.folder, paths, func(i int, stored []byte) error {
		return explain(paths[i], r.readManifest(manifests[i], stored, func(e *entry) error {
			if err := cmp.Or(lake.CheckFile(e.Path, count), pathBytes.Add(e.Path)); err != nil {
				return err
			}
			count++
			if e.content != dataContent {
				return deletes.add(e)
			}
			data = append(data, e)
			return nil
		}))
	})
	if err != nil {
		return nil, err
	}
	// Avro has no end mark, so only these totals show a list that is cut between blocks.
	for total, found := range map[string]int{"total-data-files": len(data), "total-delete-files": count - len(data)} {
		if want, _ := strconv.Atoi(s.Summary[total]); found < want && !noVerify {
			cause := fmt.Errorf("it leads to %d files where the snapshot's %s is %d (%v believes the list)", found, total, want, setting.NoVerify)
			return nil, lake.Damaged(cmp.Or(r.locate(s.ManifestList), "its list of manifests"), cause)
		}
	}
	files := make([]*lake.File, len(data))
	for i, e := range data {
		e.ModTime, e.Deleted = lake.Time(s.Timestamp), deletes.reader(e)
		files[i] = &e.File
	}
	return files, nil
}

var errEncrypted = lake.Unsupported("it uses Iceberg's encryption")

// explain names the file that an error is about.
func explain(path string, err error) error {
	switch {
	case err == nil:
		return nil
	case errors.Is(err, errors.ErrUnsupported):
		return fmt.Errorf("%s: %w", path, err)
	}
	return lake.Damaged(path, err)
}

func (r *reader) manifests(s *snapshot) (all []manifest, err error) {
	if s.ManifestList == "" {
		if s.Manifests == nil {
			return nil, lake.Damaged("its metadata", fmt.Errorf("snapshot %s has no manifests", s.ID))
		}
		for _, path := range s.Manifests {
			all = append(all, manifest{path: r.locate(path), specID: lake.Unknown, length: lake.Unknown, live: lake.Unknown})
		}
		return all, nil
	}
	path := r.locate(s.ManifestList)
	stored, err := lake.ReadFile(r.folder, path)
	if err != nil {
		return nil, err
	}
	list, err := avrofile.Open(stored)
	if err != nil {
		return nil, explain(path, err)
	}
	err = list.Each(func(v avrofile.Value) error {
		if v.Field("key_metadata").Text != "" {
			return errEncrypted
		}
		m := manifest{
			path: r.locate(v.Field("manifest_path").Text), specID: v.Field("partition_spec_id").Int,
			length: v.Field("manifest_length").Int, sequence: v.Field("sequence_number").Int, live: lake.Unknown,
		}
		for _, counted := range []string{"_files_count", "_data_files_count"} { // writers differ
			if added, existing := v.Field("added"+counted), v.Field("existing"+counted); !added.IsNull() && !existing.IsNull() {
				m.live = added.Int + existing.Int
			}
		}
		all = append(all, m)
		return lake.CheckFile(m.path, len(all))
	})
	return all, explain(path, err)
}

func (r *reader) readManifest(m manifest, stored []byte, use func(*entry) error) error {
	const existing, added, deleted = 0, 1, 2
	file, err := avrofile.Open(stored)
	if err != nil {
		return err
	}
	if m.specID == lake.Unknown {
		m.specID, _ = strconv.ParseInt(file.Metadata["partition-spec-id"], 10, 32)
	}
	p, err := r.partitioner(m.specID)
	if err != nil {
		return err
	}
	var live int64
	err = file.Each(func(v avrofile.Value) error {
		status, sequence := v.Field("status"), v.Field("sequence_number")
		switch {
		case status.IsNull() || status.Int < existing || status.Int > deleted:
			return errors.New("an entry has no valid status")
		case status.Int == deleted:
			return nil
		case sequence.IsNull() && status.Int != added && m.sequence != 0:
			return errors.New("an entry that was carried over has no sequence number")
		case sequence.IsNull():
			sequence.Int = m.sequence
		}
		e, err := r.entry(v.Field("data_file"), p)
		if err != nil {
			return err
		}
		live++
		e.sequence = sequence.Int
		return use(e)
	})
	switch {
	case err != nil:
		return err
	case live < m.live:
		return fmt.Errorf("it has %d live files, and should have %d", live, m.live)
	case m.live == lake.Unknown && int64(len(stored)) < m.length:
		return fmt.Errorf("it has %d bytes, and should have %d", len(stored), m.length)
	}
	return nil
}

func (r *reader) entry(v avrofile.Value, p *partitioner) (e *entry, err error) {
	format := strings.ToUpper(v.Field("file_format").Text)
	e = &entry{
		// Some writers have recorded wrong sizes, which engines put up with.
		File:    lake.File{Path: r.locate(v.Field("file_path").Text), Size: lake.Unknown, Rows: v.Field("record_count").Int},
		content: v.Field("content").Int, everywhere: p.isWhole(), target: r.locate(v.Field("referenced_data_file").Text),
		offset: v.Field("content_offset").Int, size: v.Field("content_size_in_bytes").Int,
	}
	e.isVector = e.content == positionContent && format == "PUFFIN"
	switch {
	case e.content < dataContent || e.content > equalityContent:
		return nil, lake.Unsupported("%s has content of kind %d", e.Path, e.content)
	case format != "PARQUET" && !e.isVector:
		return nil, lake.Unsupported("%s is in the format %.40q", e.Path, format)
	case v.Field("key_metadata").Text != "":
		return nil, errEncrypted
	}
	for _, id := range v.Field("equality_ids").Items {
		e.equalityIDs = append(e.equalityIDs, int32(id.Int))
	}
	e.partition, e.Partition, err = p.read(v.Field("partition"))
	return e, err
}
