package files

import (
	"bytes"
	"slices"
)

// A YAML parser works on one core and needs many times the size of its input in
// memory. So files are first cut, by their lines alone, into documents and the
// items of lists, which are parsed separately.
//
// apimachinery's YAMLReader cannot do the first cut: it does not tell on which line
// a document begins, which every error needs, and it refuses text after "---".

// passage is a stretch of a file, and the place where it begins.
type passage struct {
	text  []byte
	place Place
	// item marks one item of a list, cut out with its dash.
	item bool
}

// plainLineEnds makes the splitters agree with YAML, which also ends a line at a
// carriage return.
func plainLineEnds(text []byte) []byte {
	if bytes.IndexByte(text, '\r') < 0 {
		return text
	}
	return bytes.ReplaceAll(bytes.ReplaceAll(text, []byte("\r\n"), []byte("\n")), []byte("\r"), []byte("\n"))
}

func countLines(text []byte) int {
	return bytes.Count(text, []byte("\n"))
}

// splitDocuments cuts at the markers "---" and "...", which YAML allows nowhere
// else at the start of a line, and JSON not at all. Each document begins at its
// first line of content, and those without any are dropped.
func splitDocuments(file passage) []passage {
	var documents []passage
	start := -1 // of the current document, if there is one
	offset := 0
	place := file.place
	finish := func() {
		if start >= 0 {
			documents[len(documents)-1].text = file.text[start:offset]
		}
		start = -1
	}
	for line := range bytes.Lines(file.text) {
		content := line
		if startsWithWord(line, "---") || startsWithWord(line, "...") {
			finish()
			content = line[len("---"):]
		}
		if start < 0 && !isBlank(content) && content[0] != '%' {
			start = offset + len(line) - len(content)
			documents = append(documents, passage{place: place})
		}
		offset += len(line)
		place.Line++
	}
	finish()
	return documents
}

// splitItems cuts the items out of a document that has "items:" in block style
// at its top level. The shell is the rest, with blank lines in their stead. Each
// item keeps its dash, and so is a list of one.
func splitItems(document passage) (shell passage, items []passage) {
	var (
		offset, start, first int
		indent               = -1
		inList               bool
		place                = document.place
	)
	for line := range bytes.Lines(document.text) {
		content := bytes.TrimLeft(line, " ")
		depth := len(line) - len(content)
		if !inList {
			inList = startsWithWord(line, "items:") && isBlank(line[len("items:"):])
		} else if !isBlank(content) && (indent < 0 || depth <= indent) {
			dash := startsWithWord(content, "-")
			if !dash && depth == 0 {
				break
			}
			if !dash || depth < indent {
				// Not a list, or misindented: leave it to the parser.
				return document, nil
			}
			if indent < 0 {
				indent = depth
				first = offset
			} else {
				items[len(items)-1].text = document.text[start:offset]
			}
			items = append(items, passage{place: place, item: true})
			start = offset
		}
		offset += len(line)
		place.Line++
	}
	if len(items) == 0 {
		return document, nil
	}
	items[len(items)-1].text = document.text[start:offset]
	gap := bytes.Repeat([]byte("\n"), place.Line-items[0].place.Line)
	rest := slices.Concat(document.text[:first], gap, document.text[offset:])
	return passage{text: rest, place: document.place}, items
}

func startsWithWord(line []byte, word string) bool {
	rest, ok := bytes.CutPrefix(line, []byte(word))
	return ok && (len(rest) == 0 || rest[0] == ' ' || rest[0] == '\t' || rest[0] == '\n')
}

// isBlank reports whether a line holds at most a comment.
func isBlank(line []byte) bool {
	content := bytes.TrimLeft(line, " \t\n")
	return len(content) == 0 || content[0] == '#'
}
