# The browser for the page's tests. main_test.go knows the same names.
find_chromium = $(or $(BERTH_CHROMIUM),$(shell command -v chromium || command -v chromium-browser || command -v google-chrome))

# go test prints nothing about a skipped test.
report_skipped_page = $(if $(find_chromium),,@echo "Skipped the tests of berth ui's page: there is no Chromium on PATH or in BERTH_CHROMIUM")

.PHONY: find-chromium
find-chromium:
	@echo '$(find_chromium)'
