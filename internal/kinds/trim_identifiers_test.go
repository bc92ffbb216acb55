package kinds

import (
	"bytes"
	"strings"
	"testing"

	"github.com/go-logr/logr"
	corev1 "k8s.io/api/core/v1"
	apiresource "k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	csitranslation "k8s.io/csi-translation-lib"
	"sigs.k8s.io/randfill"
)

// sampleIDs have "secret" wherever a snapshot must not show them.
var sampleIDs = []string{
	"", "secret", "secret2", "vol-secret", "vol-secret2", "vol-secret/a", "secret\xff", "secret\xfe",
	"aws://secret/vol-secret", "aws://secret2/vol-secret", "aws:///vol-secret", "aws://secret/vol-secret/",
	"aws://secret/vol-%73ecret", "aws://secret/secret", "aws://vol-secret", "aws://",
	"projects/UNSPECIFIED/zones/us-east1-a/disks/secret", "projects/UNSPECIFIED/regions/us-east1/disks/secret",
	"projects/UNSPECIFIED/zones/UNSPECIFIED/disks/vol-secret", "projects/secret/zones/us-east1-a/disks/secret",
	"/subscriptions/secret/resourceGroups/secret/providers/Microsoft.Compute/disks/secret",
}

func sampleVolumes() []*corev1.PersistentVolume {
	var volumes []*corev1.PersistentVolume
	add := func(zone string, source corev1.PersistentVolumeSource) {
		volume := &corev1.PersistentVolume{Spec: corev1.PersistentVolumeSpec{PersistentVolumeSource: source}}
		if zone != "" {
			volume.Labels = map[string]string{corev1.LabelTopologyZone: zone}
		}
		volumes = append(volumes, volume)
	}
	type source = corev1.PersistentVolumeSource
	for _, id := range sampleIDs {
		add("", source{CSI: &corev1.CSIPersistentVolumeSource{VolumeHandle: id}})
		add("", source{AWSElasticBlockStore: &corev1.AWSElasticBlockStoreVolumeSource{VolumeID: id}})
		add("", source{Cinder: &corev1.CinderPersistentVolumeSource{VolumeID: id}})
		add("", source{PortworxVolume: &corev1.PortworxVolumeSource{VolumeID: id}})
		add("", source{VsphereVolume: &corev1.VsphereVirtualDiskVolumeSource{VolumePath: id}})
		for _, kind := range []corev1.AzureDataDiskKind{corev1.AzureManagedDisk, corev1.AzureSharedBlobDisk} {
			add("", source{AzureDisk: &corev1.AzureDiskVolumeSource{DiskName: id, DataDiskURI: id, Kind: &kind}})
		}
		for _, zone := range []string{"", "us-east1-a", "us-east1-a__us-east1-b"} {
			add(zone, source{GCEPersistentDisk: &corev1.GCEPersistentDiskVolumeSource{PDName: id}})
		}
	}
	return volumes
}

// csiHandle is empty for a volume that cannot be migrated.
func csiHandle(volume *corev1.PersistentVolume) string {
	if volume.Spec.CSI != nil {
		return volume.Spec.CSI.VolumeHandle
	}
	migrated, err := csitranslation.New().TranslateInTreePVToCSI(logr.Discard(), volume)
	if err != nil {
		return ""
	}
	return migrated.Spec.CSI.VolumeHandle
}

func TestTrimmingCommutesWithCSIMigration(t *testing.T) {
	for _, volume := range sampleVolumes() {
		trimmed := Trim(volume)
		if got, want := csiHandle(trimmed), handleDigest(csiHandle(volume)); got != want {
			t.Errorf("%v: trimmed, it has the handle %q, want %q", &volume.Spec.PersistentVolumeSource, got, want)
		}
		if bytes.Contains(Marshal(trimmed), []byte("ecret")) {
			t.Errorf("the ID remains in %v", trimmed)
		}
	}
}

func TestDigestsTellIDsApartAndAreTheirOwnDigests(t *testing.T) {
	for name, digestOf := range map[string]func(string) string{
		"plain": digest, "handle": handleDigest, "EBS": ebsDigest, "host IP": hostIPDigest,
	} {
		seen := map[string]string{}
		for _, id := range sampleIDs {
			once := digestOf(id)
			if other, taken := seen[once]; taken {
				t.Errorf("%s: %q and %q have the same digest", name, id, other)
			}
			seen[once] = id
			if twice := digestOf(once); twice != once {
				t.Errorf("%s: %q gives %q, then %q", name, id, once, twice)
			}
		}
	}
}

func TestWildcardHostIPsStay(t *testing.T) {
	for _, ip := range []string{"", "0.0.0.0"} {
		if got := hostIPDigest(ip); got != ip {
			t.Errorf("%q became %q", ip, got)
		}
	}
}

func TestTrimmingTwiceChangesNothing(t *testing.T) {
	filler := randfill.NewWithSeed(1).NilChance(0.2).NumElements(0, 2).Funcs(
		func(s *string, c randfill.Continue) { *s = sampleIDs[c.Intn(len(sampleIDs))] },
		func(q *apiresource.Quantity, c randfill.Continue) { q.Set(c.Int63n(3)) },
		func(*metav1.FieldsV1, randfill.Continue) {},
		func(*runtime.RawExtension, randfill.Continue) {},
	)
	for _, info := range All {
		for range 50 {
			object := info.New()
			filler.Fill(object)
			once := Trim(object)
			if twice := Trim(once); !bytes.Equal(Marshal(once), Marshal(twice)) {
				t.Fatalf("%s:\nonce  %v\ntwice %v", info.Kind, once, twice)
			}
		}
	}
}

func TestInvalidUTF8IsEscapedAlikeInPodsAndNodes(t *testing.T) {
	const image = "é\ufffd\xff:1"
	pod := Trim(&corev1.Pod{Spec: corev1.PodSpec{Containers: []corev1.Container{{Image: image}}}})
	node := Trim(&corev1.Node{Status: corev1.NodeStatus{Images: []corev1.ContainerImage{{Names: []string{image}}}}})
	got := pod.Spec.Containers[0].Image
	if got != node.Status.Images[0].Names[0] || !strings.HasSuffix(got, "é\ufffd\\xff:1") {
		t.Errorf("the pod has %q and the node %v", got, node.Status.Images)
	}
}
