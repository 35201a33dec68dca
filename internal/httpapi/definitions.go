package httpapi

import (
	"bytes"
	"io"
	"mime"
	"mime/multipart"
)

func definitionRoutes() []route {
	return []route{
		on("GET /definitions", exportDefinitions),
		on("POST /definitions", importDefinitions),
		on("GET /definitions/{vhost}", exportDefinitions),
		on("POST /definitions/{vhost}", importDefinitions),
		on("GET /all-configuration", exportDefinitions), // its older name
		on("POST /all-configuration", importDefinitions),
	}
}

func exportDefinitions(r *request) error {
	d, err := r.actor.Export(r.vhost())
	if name := r.query.Get("download"); name != "" && err == nil {
		r.w.Header().Set("Content-Disposition", mime.FormatMediaType("attachment", map[string]string{"filename": name}))
	}
	return r.show(d, err)
}

func importDefinitions(r *request) error {
	document, err := r.body()
	if err == nil && r.mediaType() == "multipart/form-data" {
		document, err = r.uploaded(document)
	}
	if err != nil {
		return err
	}
	return r.done(r.actor.Import(r.vhost(), document))
}

// uploaded returns the field named file of a form.
func (r *request) uploaded(form []byte) ([]byte, error) {
	r.Body = io.NopCloser(bytes.NewReader(form))
	parts, err := r.MultipartReader()
	for err == nil {
		var part *multipart.Part
		if part, err = parts.NextPart(); err == nil && part.FormName() == "file" {
			var file []byte
			if file, err = io.ReadAll(part); err == nil {
				return file, nil
			}
		}
	}
	return nil, badRequest("the form has no whole field named file: %v", err)
}
