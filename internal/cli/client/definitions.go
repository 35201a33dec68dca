package client

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"os"

	"github.com/warren/warren/internal/cli/exit"
	"github.com/warren/warren/internal/cli/render"
)

// Export writes the definitions at an API path to a file, or to stdout if its name is "-".
// A new file is for its owner alone, since it holds password hashes.
func (c *Client) Export(ctx context.Context, path, file string, stdout io.Writer) error {
	var definitions json.RawMessage
	if err := c.Get(ctx, path, &definitions); err != nil {
		return err
	}
	if file == "-" {
		return render.JSON(stdout, definitions, "")
	}
	if err := os.WriteFile(file, append(definitions, '\n'), 0o600); err != nil {
		return exit.Data.Errorf("cannot write the definitions: %w", err)
	}
	return nil
}

// Import sends the definitions in a file, or on stdin if its name is "-", to an API path.
func (c *Client) Import(ctx context.Context, path, file string, stdin io.Reader) (err error) {
	var text []byte
	if file == "-" {
		text, err = io.ReadAll(stdin)
	} else {
		text, err = os.ReadFile(file)
	}
	if err != nil {
		return exit.Data.Errorf("cannot read the definitions: %w", err)
	}
	if bytes.IndexByte(text, 0) >= 0 {
		return exit.Data.Errorf("the definitions are in UTF-16 or are not text; save them as JSON in UTF-8")
	}
	text = bytes.TrimPrefix(text, []byte("\ufeff"))
	if syntax, ok := errors.AsType[*json.SyntaxError](json.Unmarshal(text, new(json.RawMessage))); ok {
		return exit.Data.Errorf("the definitions are not JSON: line %d: %w", 1+bytes.Count(text[:syntax.Offset], []byte("\n")), syntax)
	}
	_, err = c.Do(ctx, Request{Method: http.MethodPost, Path: path, Body: text}, nil)
	return err
}
