package files

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
)

// inputs are the files that a path stands for, in order of name.
type inputs struct {
	isFolder bool
	// manifests are paths. The rest of a folder's files are not read, and have only their display names.
	manifests, archives, others []string
}

func inputsAt(path string) (*inputs, error) {
	if path == Stdin {
		return &inputs{manifests: []string{Stdin}}, nil
	}
	info, err := os.Stat(path)
	if err != nil {
		return nil, err
	}
	if !info.IsDir() {
		return &inputs{manifests: []string{path}}, nil
	}
	found := &inputs{isFolder: true}
	if err := found.addFolder(path, map[string]bool{}); err != nil {
		return nil, err
	}
	if len(found.manifests) == 0 {
		return nil, fmt.Errorf("%s holds no .yaml, .yml, .json or .jsonl files%s", displayName(path), found.compressionHint())
	}
	return found, nil
}

func (in *inputs) compressionHint() string {
	if len(in.archives) == 0 {
		return ""
	}
	return "; " + in.archives[0] + " is compressed, so unpack it first"
}

// addFolder follows links but visits nothing twice. Hidden entries are left out: .git,
// editors' lock files, and the ..data folders behind the links in a mounted ConfigMap.
func (in *inputs) addFolder(folder string, visited map[string]bool) error {
	first, err := firstVisit(folder, visited)
	if !first {
		return err
	}
	entries, err := os.ReadDir(folder)
	if err != nil {
		return err
	}
	for _, entry := range entries {
		if strings.HasPrefix(entry.Name(), ".") {
			continue
		}
		if err := in.add(filepath.Join(folder, entry.Name()), visited); err != nil {
			return err
		}
	}
	return nil
}

func (in *inputs) add(path string, visited map[string]bool) error {
	info, err := os.Stat(path)
	switch {
	case err == nil && info.IsDir():
		return in.addFolder(path, visited)
	case isArchive(path):
		in.archives = append(in.archives, displayName(path))
	case !isManifest(path):
		in.others = append(in.others, displayName(path))
	default:
		first, err := firstVisit(path, visited)
		if !first {
			return err
		}
		in.manifests = append(in.manifests, path)
	}
	return nil
}

func firstVisit(path string, visited map[string]bool) (bool, error) {
	target, err := filepath.Abs(path)
	if err == nil {
		target, err = filepath.EvalSymlinks(target)
	}
	if err != nil {
		return false, fmt.Errorf("%s: %w", path, err)
	}
	first := !visited[target]
	visited[target] = true
	return first, nil
}
