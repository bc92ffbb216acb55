package files

import "fmt"

// maxWarnings keeps a dump from a very different version from flooding a log.
const maxWarnings = 50

// warnings counts each distinct warning, and keeps its first example.
type warnings struct {
	byText  map[string]*warning
	inOrder []*warning
}

type warning struct {
	text, example string
	count         int
}

func (w *warnings) add(at Place, text string) {
	w.addExample(text, at.String)
}

func (w *warnings) addExample(text string, example func() string) {
	known := w.byText[text]
	if known == nil {
		if w.byText == nil {
			w.byText = map[string]*warning{}
		}
		known = &warning{text: text, example: example()}
		w.byText[text] = known
		w.inOrder = append(w.inOrder, known)
	}
	known.count++
}

func (w *warnings) lines() []string {
	var lines []string
	for i, warning := range w.inOrder {
		if i == maxWarnings {
			return append(lines, fmt.Sprintf("and %d more warnings", len(w.inOrder)-i))
		}
		line := warning.text + ": " + warning.example
		if warning.count > 1 {
			line += fmt.Sprintf(" and %d more", warning.count-1)
		}
		lines = append(lines, line)
	}
	return lines
}
