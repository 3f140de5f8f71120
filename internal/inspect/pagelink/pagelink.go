// Package pagelink makes and checks the links to runs' pages. A link is the permission to see its
// page: it holds the run's workflow id, signed with a key that every worker and starter shares.
package pagelink

import (
	"bytes"
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"encoding/base32"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"strings"
)

// Annotation holds the link on an AnalysisRun. It is not one of Argo CD's link annotations, since those
// are copied into the Application's own list of URLs. Release 0.3.0 wrote StoredAnnotation, which is one.
const (
	Annotation       = "assay/page"
	StoredAnnotation = "link.argocd.argoproj.io/assay"
)

// Route comes between the public base and the rest of a link.
const Route = "/runs/"

// Signer makes and checks links. A nil Signer stands for pages being off.
type Signer struct {
	baseURL string
	key     []byte
}

// New reads the key. Without a base URL it returns nil.
func New(baseURL, keyFile string) (*Signer, error) {
	if baseURL == "" {
		return nil, nil
	}
	if keyFile == "" {
		return nil, errors.New("pages need --pages-key-file, with the same key for every worker and starter; make one with 'openssl rand -base64 32'")
	}
	key, err := ReadSecret(keyFile)
	if err != nil {
		return nil, fmt.Errorf("--pages-key-file: %w", err)
	}
	return &Signer{baseURL: strings.TrimRight(baseURL, "/"), key: key}, nil
}

// ReadSecret reads a key or a token: any text of 32 characters or more.
func ReadSecret(file string) ([]byte, error) {
	const shortest = 32
	text, err := os.ReadFile(file)
	if err != nil {
		return nil, err
	}
	if text = bytes.TrimSpace(bytes.TrimPrefix(text, []byte("\ufeff"))); len(text) < shortest {
		return nil, fmt.Errorf("%s has fewer than %d characters; make one with 'openssl rand -base64 32'", file, shortest)
	}
	return text, nil
}

// CreateKey writes a new key to the file, unless the file exists.
func CreateKey(file string) error {
	if _, err := os.Stat(file); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	// A rename, so that a full disk leaves no empty key behind.
	if err := os.WriteFile(file+".new", []byte(rand.Text()+rand.Text()+"\n"), 0o600); err != nil {
		return err
	}
	return os.Rename(file+".new", file)
}

// Link returns the address of a run's page, or "" if pages are off.
func (s *Signer) Link(workflowID string) string {
	if s == nil {
		return ""
	}
	return s.baseURL + Route + workflowID + "/" + s.sign(workflowID)
}

// Verify takes what follows Route in a link. It returns the workflow id, if this Signer made the link.
func (s *Signer) Verify(path string) (workflowID string, valid bool) {
	i := strings.LastIndexByte(path, '/')
	if s == nil || i < 0 || !hmac.Equal([]byte(path[i+1:]), []byte(s.sign(path[:i]))) {
		return "", false
	}
	return path[:i], true
}

// sign gives 130 bits in letters and digits, which chat programs take for part of a link.
func (s *Signer) sign(workflowID string) string {
	const length = 26
	mac := hmac.New(sha256.New, s.key)
	mac.Write([]byte("assay page " + workflowID))
	return strings.ToLower(base32.StdEncoding.EncodeToString(mac.Sum(nil))[:length])
}
