package kinds

import (
	"net/netip"
	"strconv"
	"strings"
	"testing"
	"unicode/utf8"

	"k8s.io/csi-translation-lib/plugins"
)

// FuzzVolumeDigests checks that a digest is its own, tells IDs apart, and survives CSI migration.
func FuzzVolumeDigests(f *testing.F) {
	f.Add("aws://eu-1a/vol-1", "vol-1")
	f.Add("aws:///vol-1", "aws://vol-1")
	f.Add("projects/UNSPECIFIED/zones/a/disks/d", "d")
	f.Fuzz(func(t *testing.T, id, other string) {
		for name, digestOf := range map[string]func(string) string{"handle": handleDigest, "EBS": ebsDigest} {
			once := digestOf(id)
			if twice := digestOf(once); twice != once {
				t.Errorf("%s: %q becomes %q, and then %q", name, id, once, twice)
			}
			if id != other && once == digestOf(other) && !strings.Contains(id+other, digestPrefix) {
				t.Errorf("%s: %q and %q both become %q", name, id, other, once)
			}
		}
		handle, err := plugins.KubernetesVolumeIDToEBSVolumeID(id)
		got, gotErr := plugins.KubernetesVolumeIDToEBSVolumeID(ebsDigest(id))
		if (err == nil) != (gotErr == nil) || err == nil && got != handleDigest(handle) {
			t.Errorf("%q migrates to %q (%v), and its digest to %q (%v)", id, handle, err, got, gotErr)
		}
	})
}

// FuzzTrimMessage checks that a node's message is short, can be sent, and has lost the address in it.
func FuzzTrimMessage(f *testing.F) {
	f.Add("dial tcp", []byte{192, 0, 2, 1}, ":443: refused")
	f.Add("\xff", netip.MustParseAddr("2001:db8::1").AsSlice(), "")
	f.Fuzz(func(t *testing.T, before string, ip []byte, after string) {
		address, isAddress := netip.AddrFromSlice(ip)
		text := address.String()
		got := trimMessage(before + " " + text + " " + after)
		// No network has addresses that begin with "::".
		reveals := isAddress && !strings.HasPrefix(text, "::") && strings.Contains(got, " "+text+" ")
		if len(got) > maxMessageBytes || !utf8.ValidString(got) || reveals {
			t.Errorf("got %q", got)
		}
	})
}

// FuzzNewer checks the order of resource versions against that of numbers.
func FuzzNewer(f *testing.F) {
	f.Add("10", "9")
	f.Add("9", "")
	f.Add("010", "x")
	f.Fuzz(func(t *testing.T, a, b string) {
		if Newer(a, b) && Newer(b, a) {
			t.Errorf("%q and %q are each newer than the other", a, b)
		}
		x, _ := strconv.ParseUint(a, 10, 64)
		y, _ := strconv.ParseUint(b, 10, 64)
		areVersions := x > 0 && y > 0 && strconv.FormatUint(x, 10) == a && strconv.FormatUint(y, 10) == b
		if areVersions && Newer(a, b) != (x > y) {
			t.Errorf("Newer(%s, %s) is %t", a, b, Newer(a, b))
		}
	})
}
