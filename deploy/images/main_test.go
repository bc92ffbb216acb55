package main

import (
	"io"
	"log"
	"net/http/httptest"
	"os"
	"path/filepath"
	"testing"

	"github.com/google/go-containerregistry/pkg/crane"
	"github.com/google/go-containerregistry/pkg/registry"
	"github.com/google/go-containerregistry/pkg/v1/validate"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func TestThePushedImageIsValidAndRepeatable(t *testing.T) {
	server := httptest.NewServer(registry.New(registry.Logger(log.New(io.Discard, "", 0))))
	defer server.Close()
	t.Setenv("DOCKER_CONFIG", t.TempDir())
	o := options{
		binaries: t.TempDir(), out: t.TempDir(), licence: "../../LICENSE",
		registry: server.Listener.Addr().String() + "/team", tag: "v1", arch: "arm64", push: true,
	}
	if err := os.WriteFile(filepath.Join(o.binaries, "berth"), []byte("a program"), 0o600); err != nil {
		t.Fatal(err)
	}
	if err := o.publish("berth"); err != nil {
		t.Fatal(err)
	}

	pulled := must(crane.Pull(o.registry + "/berth:v1"))
	if err := validate.Image(pulled); err != nil {
		t.Error(err)
	}
	if got := must(pulled.ConfigFile()).Architecture; got != o.arch {
		t.Errorf("The image is for %s", got)
	}
	if got, again := must(pulled.Digest()), must(must(o.image("berth")).Digest()); got != again {
		t.Errorf("The same binary gave %v and %v", got, again)
	}
	if err := o.publish("berth-scheduler"); !os.IsNotExist(err) {
		t.Errorf("Got %v for a missing binary", err)
	}
}
