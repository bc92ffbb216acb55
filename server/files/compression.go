package files

import (
	"bytes"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
)

// packings are the usual formats, by the bytes that identify them.
var packings = []struct {
	what   string
	offset int
	magic  string
}{
	{"compressed with gzip", 0, "\x1f\x8b"},
	{"compressed with zstd", 0, "\x28\xb5\x2f\xfd"},
	{"compressed with xz", 0, "\xfd7zXZ\x00"},
	{"compressed with bzip2", 4, "1AY&SY"},
	{"compressed with lz4", 0, "\x04\x22\x4d\x18"},
	{"a compressed zip archive", 0, "PK\x03\x04"},
	{"a compressed 7z archive", 0, "7z\xbc\xaf\x27\x1c"},
	{"a tar archive", 257, "ustar\x00"},
	{"a tar archive", 257, "ustar  \x00"},
}

// checkUnpacked names the format of data that a parser would only call invalid.
func checkUnpacked(data []byte) error {
	for _, packing := range packings {
		if len(data) > packing.offset && bytes.HasPrefix(data[packing.offset:], []byte(packing.magic)) {
			return fmt.Errorf("is %s; unpack it first", packing.what)
		}
	}
	return nil
}

// isArchive goes by the name. It leaves out compressed logs, of which bundles have many.
func isArchive(path string) bool {
	extension := filepath.Ext(path)
	switch strings.ToLower(extension) {
	case ".zip", ".7z", ".tar", ".tgz":
		return true
	case ".gz", ".zst", ".xz", ".bz2", ".lz4":
		inner := strings.TrimSuffix(path, extension)
		return isManifest(inner) || isArchive(inner)
	}
	return false
}

func isManifest(path string) bool {
	return slices.Contains([]string{".yaml", ".yml", ".json", ".jsonl", ".ndjson"}, strings.ToLower(filepath.Ext(path)))
}
