package feature

import (
	"fmt"

	utilversion "k8s.io/apimachinery/pkg/util/version"
)

// The oldest and the newest minor version that the engine matches.
const (
	Oldest = "1.34"
	Newest = "1.37"
)

var (
	oldest = utilversion.MustParse(Oldest)
	newest = utilversion.MustParse(Newest)
)

func versionOf(minor uint) string { return fmt.Sprintf("1.%d", minor) }

// Versions lists the minor versions that the engine matches, the oldest first.
func Versions() []string {
	var versions []string
	for minor := oldest.Minor(); minor <= newest.Minor(); minor++ {
		versions = append(versions, versionOf(minor))
	}
	return versions
}

// Nearest takes a version such as "1.35" or "v1.35.2-eks-4f2d". It returns the nearest
// minor version that the engine matches, and whether that is the version's own.
func Nearest(version string) (nearest string, exact bool, err error) {
	parsed, err := utilversion.ParseGeneric(version)
	if err != nil {
		return "", false, fmt.Errorf("%q is not a Kubernetes version, such as %s", version, Newest)
	}
	minor := utilversion.MajorMinor(parsed.Major(), parsed.Minor())
	switch {
	case minor.LessThan(oldest):
		return Oldest, false, nil
	case minor.GreaterThan(newest):
		return Newest, false, nil
	}
	return versionOf(minor.Minor()), true, nil
}

func supportedMinor(version string) (uint, error) {
	if version == "" {
		return newest.Minor(), nil
	}
	nearest, exact, err := Nearest(version)
	if err != nil {
		return 0, err
	}
	if !exact {
		return 0, fmt.Errorf("%q is not among the versions that Berth matches, %s to %s", version, Oldest, Newest)
	}
	return utilversion.MustParse(nearest).Minor(), nil
}
