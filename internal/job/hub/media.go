package hub

import (
	"archive/zip"
	"cmp"
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/parquetfs/parquetfs/internal/card"
	"github.com/parquetfs/parquetfs/internal/naming"
	"github.com/parquetfs/parquetfs/internal/source/packed"
)

var features = map[card.Kind]packed.Feature{card.Image: "Image", card.Audio: "Audio", card.Video: "Video", card.Pdf: "Pdf"}

// extension is a name's last, in lower case and without its dot.
func extension(name string) string { return strings.ToLower(strings.TrimPrefix(path.Ext(name), ".")) }

// mediaOf is what `datasets` takes a file for.
func mediaOf(name string) packed.Feature { return features[card.KindOf(name)] }

// familyOf goes by a name's media type. It knows formats that `datasets` can decode but
// does not look for, such as AVIF and M4A.
func familyOf(name string) packed.Feature {
	family, format, _ := strings.Cut(naming.TypeByName(name), "/")
	if strings.HasPrefix(format, "svg") {
		return ""
	}
	return features[card.Kind(family)]
}

func isMedia(name string) bool { return mediaOf(name) != "" || familyOf(name) != "" }

// commonMedia goes by the most common extension. It is "" if no file is media.
func commonMedia(names []string) packed.Feature {
	counts, common := map[string]int{}, ""
	for _, name := range names {
		if !isMedia(name) {
			continue
		}
		own := "." + extension(name)
		counts[own]++
		if counts[own] > counts[common] || counts[own] == counts[common] && own > common {
			common = own
		}
	}
	return cmp.Or(mediaOf(common), familyOf("file"+common))
}

func isArchive(name string) bool {
	isCompressedTar := extension(strings.TrimSuffix(name, path.Ext(name))) == "tar"
	return isCompressedTar || slices.Contains([]string{"zip", "tar", "tgz", "7z", "rar"}, extension(name))
}

// checkArchives refuses an archive that may hold media, which would be left out.
func (p *packer) checkArchives(names []string) error {
	for _, name := range names {
		if isArchive(name) && p.mayHoldMedia(name) {
			return fmt.Errorf("%s is an archive, whose files are not read; unpack it, and move it out of the folder", p.path(name))
		}
	}
	return nil
}

func (p *packer) mayHoldMedia(name string) bool {
	archive, err := zip.OpenReader(p.path(name))
	if err != nil {
		return true
	}
	defer archive.Close()
	return slices.ContainsFunc(archive.File, func(f *zip.File) bool { return isMedia(f.Name) })
}
