// Command images makes Berth's two container images from their binaries, without a container engine.
// It writes them as archives that `docker load` reads, and can push them.
package main

import (
	"flag"
	"fmt"
	"log"
	"os"
	"path/filepath"

	"github.com/google/go-containerregistry/pkg/authn"
	"github.com/google/go-containerregistry/pkg/name"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	"github.com/google/go-containerregistry/pkg/v1/tarball"
)

type options struct {
	binaries, licence, out string
	registry, tag          string
	arch, version          string
	push                   bool
}

func main() {
	var o options
	flag.StringVar(&o.binaries, "binaries", "", "`folder` with berth and berth-scheduler, built for Linux")
	flag.StringVar(&o.licence, "licence", "../../LICENSE", "`file` that each image carries as /LICENSE")
	flag.StringVar(&o.out, "out", ".", "`folder` for berth.tar and berth-scheduler.tar")
	flag.StringVar(&o.registry, "registry", "localhost", "what the images' names start with")
	flag.StringVar(&o.tag, "tag", "development", "the images' tag")
	flag.StringVar(&o.arch, "arch", "amd64", "the binaries' GOARCH")
	flag.StringVar(&o.version, "version", "development", "Berth's version, for a label")
	flag.BoolVar(&o.push, "push", false, "push the images, with the credentials of docker login or podman login")
	flag.Parse()

	log.SetFlags(0)
	for _, binary := range []string{"berth", "berth-scheduler"} {
		if err := o.publish(binary); err != nil {
			log.Fatalf("The image of %s: %v", binary, err)
		}
	}
}

func (o options) publish(binary string) error {
	tag, err := name.NewTag(fmt.Sprintf("%s/%s:%s", o.registry, binary, o.tag))
	if err != nil {
		return err
	}
	image, err := o.image(binary)
	if err != nil {
		return err
	}
	if err := os.MkdirAll(o.out, 0o755); err != nil {
		return err
	}
	path := filepath.Join(o.out, binary+".tar")
	if err := tarball.WriteToFile(path, tag, image); err != nil {
		return err
	}
	log.Printf("Wrote %s to %s", tag, path)
	if !o.push {
		return nil
	}
	if err := remote.Write(tag, image, remote.WithAuthFromKeychain(authn.DefaultKeychain)); err != nil {
		return err
	}
	log.Printf("Pushed %s", tag)
	return nil
}
