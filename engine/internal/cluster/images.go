package cluster

import "github.com/berth-sched/berth/engine/internal/nodeset"

// Image is a container image that some nodes hold.
type Image struct {
	Nodes nodeset.Posting
	sizes map[int64]int32 // how many nodes report each size
}

// Size is the largest size that any node reports.
func (i *Image) Size() int64 {
	var largest int64
	for size := range i.sizes {
		largest = max(largest, size)
	}
	return largest
}

// Image returns the named image, or nil if no node holds it.
func (c *Cluster) Image(name string) *Image { return c.images[name] }

func (c *Cluster) indexImages(node *Node, add bool) {
	for _, reported := range node.Status.Images {
		for _, name := range reported.Names {
			image := c.images[name]
			if image == nil {
				image = &Image{sizes: map[int64]int32{}}
				c.images[name] = image
			}
			image.Nodes.Put(node.ID, add)
			image.sizes[reported.SizeBytes] += sign(add)
			if image.sizes[reported.SizeBytes] == 0 {
				delete(image.sizes, reported.SizeBytes)
			}
			if len(image.sizes) == 0 {
				delete(c.images, name)
			}
		}
	}
}
