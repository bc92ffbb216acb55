// Package ui tests the page of berth ui in a real Chromium, against the berth binary.
//
// The browser is $BERTH_CHROMIUM, or else the first one on PATH. Without one the tests are
// skipped, unless $BERTH_REQUIRE_CHROMIUM is set. -ui.screenshots=DIR saves a picture of every view.
package ui
