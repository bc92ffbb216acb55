package child

import (
	"errors"
	"os"
	"runtime/pprof"
)

// ProfileCPU profiles this process into a file until stop is called. With an
// empty path it does nothing.
func ProfileCPU(path string) (stop func() error, err error) {
	if path == "" {
		return func() error { return nil }, nil
	}
	file, err := os.Create(path)
	if err != nil {
		return nil, err
	}
	if err := pprof.StartCPUProfile(file); err != nil {
		return nil, errors.Join(err, file.Close())
	}
	return func() error {
		pprof.StopCPUProfile()
		return file.Close()
	}, nil
}
