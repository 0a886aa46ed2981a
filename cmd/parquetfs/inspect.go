package main

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/spf13/cobra"

	"github.com/parquetfs/parquetfs/internal/job"
)

func (a *app) inspectCommand() *cobra.Command {
	var pages bool
	return withFlags(&cobra.Command{
		Use: "inspect SOURCE", SuggestFor: []string{"info", "schema", "show", "stat", "describe"},
		Short: "show the schema, the columns that hold files, and any encryption",
		Long: `Describes each Parquet file of SOURCE: its schema, which columns hold files, where those
			files' bytes are stored, and how it is encrypted. For a Delta or
			Iceberg table it lists the versions that --snapshot takes.`,
		Example: `parquetfs inspect dataset
			parquetfs inspect --pages --json photos.parquet`,
		RunE: func(_ *cobra.Command, operands []string) error { return a.inspect(operands[0], pages) },
	}, []flag{{name: "pages", help: "list every page too", set: into(&pages, parseSwitch)}, a.jsonFlag()}, a.readGroups()...)
}

func (a *app) inspect(location string, pages bool) error {
	a.awaitCommit(location)
	reports, err := job.Inspect(location, a.Read, pages)
	if err != nil {
		return err
	}
	for i, report := range reports {
		if !a.json {
			if i > 0 {
				_ = a.printf("\n")
			}
			sheet{tabwriter.NewWriter(a.stdout, 0, 0, 2, ' ', 0)}.file(report, pages)
			_ = a.flush() // so that its problems come after it
		}
		for _, text := range slices.Compact(report.Errors) {
			a.problem(errors.New(text))
		}
	}
	if a.problems.Load() == 0 {
		a.warnOfUnusedKeys(location, slices.ContainsFunc(reports, func(r job.FileReport) bool { return r.Encryption != nil }))
	}
	if a.json {
		return printJSON(a.console, reports)
	}
	return nil
}

// sheet prints a report in aligned columns.
type sheet struct{ columns *tabwriter.Writer }

func (s sheet) heading(title string) { fmt.Fprintf(s.columns, "\n%s\n", escape(title)) }

// row escapes even for a pipe, since a tab or newline would break the columns.
func (s sheet) row(cells ...string) {
	for i := range cells {
		cells[i] = escape(cells[i])
	}
	fmt.Fprintf(s.columns, "  %s\n", strings.TrimRight(strings.Join(cells, "\t"), "\t"))
}

func (s sheet) fact(name, value string) {
	if value != "" {
		s.row(name, value)
	}
}

func (s sheet) file(r job.FileReport, pages bool) {
	defer s.columns.Flush()
	if r.Table != nil && r.Table.Versions != nil {
		s.versions(r.Table)
		if r.File == r.Table.Location {
			return
		}
		fmt.Fprintln(s.columns)
	}
	fmt.Fprintln(s.columns, escape(r.File))
	if len(r.Schema) == 0 { // it did not open
		return
	}
	s.fact("size", formatSize(r.Size))
	s.fact("rows", fmt.Sprintf("%d in %s", r.Rows, counted(int64(r.RowGroups), "row group", "row groups")))
	if r.DeletedRows > 0 {
		s.fact("deleted rows", fmt.Sprint(r.DeletedRows))
	}
	s.fact("revision", r.Revision)
	s.fact("written by", r.CreatedBy)
	s.fact("format", r.Format)
	s.fact("footer keys", strings.Join(r.FooterKeys, ", "))
	s.fact("self-reference dialect", r.Dialect)
	s.encryption(r.Encryption)

	s.heading("Schema")
	s.fields(r.Schema, "")

	s.heading("Payload columns")
	if len(r.Payloads) > 0 {
		s.row("COLUMN", "KIND", "INLINE", "SELF-REFERENCES", "EXTERNAL", "INVALID", "UNREADABLE")
	}
	for _, p := range r.Payloads {
		s.row(append([]string{p.Column, p.Kind}, numbers(p.Inline, p.SelfReferences, p.External, p.Invalid, p.Unreadable)...)...)
	}
	for _, note := range r.Notes {
		s.row(note)
	}

	s.storage(r.Chunks)
	if pages {
		s.pages(r.Chunks)
	}
}

func (s sheet) versions(t *job.TableReport) {
	fmt.Fprintf(s.columns, "Versions of the %s table %s\n", t.Format, escape(t.Location))
	s.row("VERSION", "TIME", "OPERATION", "")
	for _, v := range t.Versions {
		when, notes := "", slices.Clone(v.Refs)
		if !v.Time.IsZero() {
			when = v.Time.Format(time.RFC3339)
		}
		if v.ID == t.Version {
			notes = append(notes, "(shown)")
		}
		s.row(v.ID, when, v.Operation, strings.Join(notes, " "))
	}
}

func (s sheet) encryption(e *job.EncryptionReport) {
	if e == nil {
		s.fact("encryption", "none")
		return
	}
	footer := "encrypted footer"
	if e.PlaintextFooter {
		footer = "signed plaintext footer"
	}
	s.fact("encryption", e.Cipher+", "+footer)
	s.fact("footer key", e.FooterKey)
	for _, column := range slices.Sorted(maps.Keys(e.ColumnKeys)) {
		s.fact("key of "+column, e.ColumnKeys[column])
	}
	s.fact("not encrypted", strings.Join(e.PlainColumns, ", "))
	s.fact("AAD prefix", e.AADPrefix)
}

func (s sheet) fields(fields []job.FieldReport, indent string) {
	for _, f := range fields {
		s.row(indent+f.Name, f.Repetition, strings.TrimSpace(f.Type+" "+f.Annotation))
		s.fields(f.Fields, indent+"  ")
	}
}

// storage sums each column over the row groups.
func (s sheet) storage(chunks []job.ChunkReport) {
	type key struct{ column, codec string }
	var order []key
	stored, plain := map[key]int64{}, map[key]int64{}
	for _, c := range chunks {
		k := key{c.Column, c.Codec}
		if _, seen := stored[k]; !seen {
			order = append(order, k)
		}
		stored[k] += c.Size
		plain[k] += c.PlainSize
	}
	s.heading("Storage, apart from self-references")
	s.row("COLUMN", "CODEC", "STORED", "PLAIN")
	for _, k := range order {
		s.row(k.column, k.codec, formatSize(stored[k]), formatSize(plain[k]))
	}
}

func (s sheet) pages(chunks []job.ChunkReport) {
	for _, c := range chunks {
		s.heading(fmt.Sprintf("Pages of %s in row group %d", c.Column, c.RowGroup))
		s.row("TYPE", "ENCODING", "CRC", "VALUES", "OFFSET", "STORED", "PLAIN")
		for _, p := range c.Pages {
			crc := "no"
			if p.HasCRC {
				crc = "yes"
			}
			s.row(append([]string{p.Type, p.Encoding, crc}, numbers(int64(p.Values), p.Offset, p.Size, p.PlainSize)...)...)
		}
	}
}

func numbers(values ...int64) (cells []string) {
	for _, v := range values {
		cells = append(cells, fmt.Sprint(v))
	}
	return cells
}
