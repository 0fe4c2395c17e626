package sentinelbridge

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"

	"github.com/hotlimit/hotlimit/internal/bom"
	"github.com/hotlimit/hotlimit/rules"
	"github.com/hotlimit/hotlimit/watcher"
)

var errBlank = errors.New("is blank or null; to remove every rule, write []")

// join returns documents as the one text that Sentinel's handlers take, or nil
// if there are none. A lone document may be in any format that its handlers read.
func join(documents []watcher.Document) ([]byte, error) {
	if len(documents) == 0 {
		return nil, nil
	}
	all := []json.RawMessage{}
	for _, doc := range documents {
		content, err := textOf(doc)
		if err == nil && len(documents) == 1 {
			return content, nil
		}
		var elements []json.RawMessage
		if err == nil {
			elements, err = splitArray(content)
		}
		if err != nil {
			return nil, fmt.Errorf("document %q %w", doc.Name, err)
		}
		all = append(all, elements...)
	}
	return json.Marshal(all)
}

func textOf(doc watcher.Document) ([]byte, error) {
	if len(doc.Data) > rules.MaxDocumentSize {
		return nil, fmt.Errorf("is larger than %d MiB", rules.MaxDocumentSize>>20)
	}
	content, err := bom.Decode(doc.Data)
	if err != nil {
		return nil, fmt.Errorf("is not text: %w", err)
	}
	if trimmed := bytes.TrimSpace(content); len(trimmed) == 0 || string(trimmed) == "null" {
		return nil, errBlank
	}
	return content, nil
}

func splitArray(content []byte) (elements []json.RawMessage, err error) {
	if err := json.Unmarshal(content, &elements); err != nil {
		return nil, fmt.Errorf("is not a JSON array: %w", err)
	}
	return elements, nil
}
