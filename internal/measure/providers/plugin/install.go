package plugin

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"time"

	"sigs.k8s.io/yaml"
)

const (
	configKey       = "metricProviderPlugins"
	downloadTimeout = 5 * time.Minute
	largestBinary   = 1 << 30
)

var (
	namePattern     = regexp.MustCompile(`^[A-Za-z0-9-]+/[A-Za-z0-9_.-]+$`)
	checksumPattern = regexp.MustCompile(`^[0-9A-Fa-f]{64}$`)
)

// SecretReader returns the data of a Secret in the namespace of argo-rollouts-config.
type SecretReader func(name string) (map[string][]byte, error)

type entry struct {
	Name        string   `json:"name"`
	Location    string   `json:"location"`
	SHA256      string   `json:"sha256"`
	Args        []string `json:"args"`
	HeadersFrom []struct {
		SecretRef struct {
			Name string `json:"name"`
		} `json:"secretRef"`
	} `json:"headersFrom"`
}

// CheckName returns an error if the name is not a valid plugin name.
func CheckName(name string) error {
	if !namePattern.MatchString(name) || strings.HasSuffix(name, "/.") || strings.HasSuffix(name, "/..") {
		return fmt.Errorf("%q is not a plugin's name, which is owner/name", name)
	}
	return nil
}

// Load installs the plugins that the data of argo-rollouts-config lists. One that is already
// installed stays as it is.
func (h *Host) Load(ctx context.Context, configMapData map[string]string, secrets SecretReader) error {
	entries, err := parseEntries(configMapData[configKey])
	if err != nil {
		return fmt.Errorf("%s: %w", configKey, err)
	}
	for _, e := range entries {
		if _, err := h.find(e.Name); err == nil {
			continue
		}
		path, err := h.install(ctx, e, secrets)
		if err != nil {
			return fmt.Errorf("installing the plugin %s: %w", e.Name, err)
		}
		s := &supervisor{name: e.Name, path: path, args: e.Args, timeout: h.opts.Timeout, output: newOutput(h.opts.Logger.With("plugin", e.Name))}
		s.life, s.end = context.WithCancel(context.Background())
		h.mu.Lock()
		h.plugins[e.Name] = cmp.Or(h.plugins[e.Name], s)
		h.mu.Unlock()
	}
	return nil
}

func parseEntries(text string) ([]entry, error) {
	var entries []entry
	if err := yaml.Unmarshal([]byte(text), &entries); err != nil {
		return nil, fmt.Errorf("not a YAML list of name and location: %w", err)
	}
	for i, e := range entries {
		if err := CheckName(e.Name); err != nil {
			return nil, err
		}
		if e.SHA256 != "" && !checksumPattern.MatchString(e.SHA256) {
			return nil, fmt.Errorf("the sha256 of %s is not 64 hexadecimal digits; it has %d characters", e.Name, len(e.SHA256))
		}
		if slices.ContainsFunc(entries[:i], func(earlier entry) bool { return earlier.Name == e.Name }) {
			return nil, fmt.Errorf("%s is listed twice", e.Name)
		}
	}
	return entries, nil
}

func (h *Host) folder() (dir string, err error) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.opts.Dir == "" && h.temporary == "" {
		if h.temporary, err = os.MkdirTemp("", "assay-plugins-"); err != nil {
			return "", fmt.Errorf("set providers.plugin-dir to a writable folder: %w", err)
		}
	}
	return filepath.Abs(cmp.Or(h.opts.Dir, h.temporary))
}

func (h *Host) install(ctx context.Context, e entry, secrets SecretReader) (string, error) {
	ctx, cancel := context.WithTimeout(ctx, downloadTimeout)
	defer cancel()
	dir, err := h.folder()
	if err != nil {
		return "", err
	}
	source, err := h.open(ctx, e, secrets)
	if err != nil {
		return "", err
	}
	defer source.Close()
	path := filepath.Join(dir, e.Name)
	return path, store(source, path, e.SHA256)
}

// open opens a plugin's location. Its errors never quote a URL, whose parameters may hold a signature or a token.
func (h *Host) open(ctx context.Context, e entry, secrets SecretReader) (io.ReadCloser, error) {
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, e.Location, nil)
	if err != nil || !slices.Contains([]string{"https", "http", "file"}, req.URL.Scheme) {
		return nil, errors.New("location is not a URL with https://, http:// or file://")
	}
	if req.URL.Scheme == "file" {
		return os.Open(req.URL.Host + req.URL.Path)
	}
	for _, from := range e.HeadersFrom {
		headers, err := secrets(from.SecretRef.Name)
		if err != nil {
			return nil, err
		}
		for name, value := range headers {
			req.Header.Add(name, strings.TrimSpace(string(value)))
		}
	}
	response, err := (&http.Client{Transport: h.opts.Transport}).Do(req)
	if failed, ok := errors.AsType[*url.Error](err); ok {
		err = failed.Err
	}
	if err != nil {
		return nil, fmt.Errorf("downloading from %s: %w", req.URL.Host, err)
	}
	if response.StatusCode >= http.StatusMultipleChoices {
		response.Body.Close()
		return nil, fmt.Errorf("downloading from %s: HTTP %s", req.URL.Host, response.Status)
	}
	return response.Body, nil
}

// store makes the file executable only once it is complete and its checksum matches.
func store(source io.Reader, path, checksum string) error {
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return err
	}
	file, err := os.CreateTemp(filepath.Dir(path), ".partial-")
	if err != nil {
		return err
	}
	defer os.Remove(file.Name())
	digest := sha256.New()
	size, err := io.Copy(io.MultiWriter(file, digest), io.LimitReader(source, largestBinary+1))
	if err = errors.Join(err, file.Close()); err != nil {
		return err
	}
	if size > largestBinary {
		return fmt.Errorf("the binary is over the limit of %d GiB", largestBinary>>30)
	}
	if actual := hex.EncodeToString(digest.Sum(nil)); checksum != "" && !strings.EqualFold(actual, checksum) {
		return fmt.Errorf("its sha256 is %s, not %s", actual, checksum)
	}
	if err := os.Chmod(file.Name(), 0o700); err != nil {
		return err
	}
	return os.Rename(file.Name(), path)
}
