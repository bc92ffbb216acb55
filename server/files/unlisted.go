package files

import (
	"encoding/json"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/berth-sched/berth/engine/manifest"
	"github.com/berth-sched/berth/internal/kinds"
)

// unlistedKinds is the item in which a snapshot says what it could not list.
type unlistedKinds struct {
	metav1.TypeMeta `json:",inline"`
	Kinds           []kinds.Kind `json:"kinds"`
}

var unlistedType = metav1.TypeMeta{APIVersion: "berth-sched.github.io/v1", Kind: "UnlistedKinds"}

// MarshalUnlisted returns the JSON of an item that Load reads as Contents.Unlisted.
func MarshalUnlisted(unlisted []kinds.Kind) []byte {
	data, _ := json.Marshal(unlistedKinds{unlistedType, unlisted}) // only strings, which cannot fail
	return data
}

func unmarshalUnlisted(data []byte) ([]kinds.Kind, error) {
	var item unlistedKinds
	_, err := manifest.Unmarshal(data, &item)
	return item.Kinds, err
}

// stillUnlisted lets a dump beside a snapshot supply what the snapshot lacks. A tool that
// writes a PodList writes such a list for every kind that it gathers, even an empty one.
func (c *collection) stillUnlisted(listed []kinds.Kind) []kinds.Kind {
	unlisted := sets.New(c.unlisted...)
	if slices.Contains(listed, kinds.Pod) {
		for _, info := range kinds.All {
			unlisted.Insert(info.Kind)
		}
	}
	unlisted = unlisted.Difference(c.present).Delete(listed...)
	if unlisted.Len() == 0 {
		return nil
	}
	return sets.List(unlisted)
}
