package main

import (
	"archive/tar"
	"bytes"
	"encoding/pem"
	"io"
	"os"
	"path/filepath"
	"testing/fstest"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/tarball"
	"golang.org/x/crypto/x509roots/fallback/bundle"
)

// user is a number, so that the kubelet can verify runAsNonRoot.
const user = "65532:65532"

// image has no base and no timestamps, so the same binary always gives the same digest.
func (o options) image(binary string) (v1.Image, error) {
	program, err := os.ReadFile(filepath.Join(o.binaries, binary))
	if err != nil {
		return nil, err
	}
	licence, err := os.ReadFile(o.licence)
	if err != nil {
		return nil, err
	}
	const bin = "usr/local/bin"
	layer, err := layerOf(fstest.MapFS{
		"LICENSE":                           {Data: licence, Mode: 0o644},
		"etc/passwd":                        {Data: []byte("nonroot:x:" + user + "::/:/sbin/nologin\n"), Mode: 0o644},
		"etc/ssl/certs/ca-certificates.crt": {Data: publicRoots(), Mode: 0o644},
		bin + "/" + binary:                  {Data: program, Mode: 0o755},
	})
	if err != nil {
		return nil, err
	}
	image, err := mutate.ConfigFile(empty.Image, &v1.ConfigFile{
		OS:           "linux",
		Architecture: o.arch,
		RootFS:       v1.RootFS{Type: "layers"},
		Config: v1.Config{
			Entrypoint: []string{"/" + bin + "/" + binary},
			Env:        []string{"PATH=/" + bin},
			User:       user,
			Labels: map[string]string{
				"org.opencontainers.image.licenses": "Apache-2.0",
				"org.opencontainers.image.version":  o.version,
			},
		},
	})
	if err != nil {
		return nil, err
	}
	return mutate.AppendLayers(image, layer)
}

func layerOf(files fstest.MapFS) (v1.Layer, error) {
	var archive bytes.Buffer
	writer := tar.NewWriter(&archive)
	if err := writer.AddFS(files); err != nil {
		return nil, err
	}
	if err := writer.Close(); err != nil {
		return nil, err
	}
	open := func() (io.ReadCloser, error) { return io.NopCloser(bytes.NewReader(archive.Bytes())), nil }
	return tarball.LayerFromOpener(open, tarball.WithCompressedCaching)
}

// publicRoots returns Mozilla's CA roots, which exporting traces over TLS needs.
func publicRoots() (roots []byte) {
	for root := range bundle.Roots() {
		if root.Constraint == nil { // a file cannot express one
			roots = append(roots, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: root.Certificate})...)
		}
	}
	return roots
}
