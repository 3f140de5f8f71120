package embedded

import (
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"time"

	"go.temporal.io/sdk/client"
	"go.temporal.io/server/common/config"
	sqliteplugin "go.temporal.io/server/common/persistence/sql/sqlplugin/sqlite"
	"go.temporal.io/server/schema/sqlite"
	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/assay/assay/internal/temporal/connect"
	"github.com/assay/assay/internal/temporal/embedded/layout"
)

// format identifies the layout of a data directory and the versions of Temporal's schemas in it. Temporal has
// no migrations for SQLite, so a release that changes the format must migrate the data itself.
const format = "assay 1, history " + sqlite.Version + ", visibility " + sqlite.VisibilityVersion

// initialRetention is how long a new data directory keeps a finished run's history.
const initialRetention = 30 * 24 * time.Hour

// store is the server's databases. On disk there are two, so that listing runs delays no timer.
type store struct {
	history, visibility *config.SQL
	release             func()
}

func openStore(dir string) (*store, error) {
	if dir == "" {
		memory := &config.SQL{
			PluginName:        sqliteplugin.PluginName,
			DatabaseName:      rand.Text(),
			ConnectAttributes: map[string]string{"mode": "memory", "cache": "shared"},
		}
		return &store{history: memory, visibility: memory, release: func() {}}, createNamespace(memory)
	}
	opened, err := openDirectory(dir)
	if err != nil {
		return nil, fmt.Errorf("data directory %s: %w", dir, err)
	}
	return opened, nil
}

func openDirectory(dir string) (*store, error) {
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return nil, err
	}
	release, err := lock(filepath.Join(dir, "lock"))
	if err != nil {
		return nil, err
	}
	history, visibility := filepath.Join(dir, "history.db"), filepath.Join(dir, "visibility.db")
	opened := &store{history: onDisk(history), visibility: onDisk(visibility), release: release}
	for _, step := range []func() error{
		func() error { return checkFormat(filepath.Join(dir, "format")) },
		func() error { return createDatabase(history) },
		func() error { return createDatabase(visibility) },
		func() error { return createNamespace(opened.history) },
	} {
		if err := step(); err != nil {
			release()
			return nil, err
		}
	}
	return opened, nil
}

// lock takes a file lock, which lasts until release is called or the process ends, even by SIGKILL.
func lock(path string) (release func(), err error) {
	file, err := os.OpenFile(path, os.O_CREATE|os.O_RDWR, 0o600)
	if err != nil {
		return nil, err
	}
	release = func() { _ = file.Close() }
	if err := syscall.Flock(int(file.Fd()), syscall.LOCK_EX|syscall.LOCK_NB); err != nil {
		release()
		if errors.Is(err, syscall.EWOULDBLOCK) {
			return nil, errors.New("another 'assay dev' is using it; stop that one, or choose another --data-dir")
		}
		return nil, fmt.Errorf("taking its lock: %w", err)
	}
	return release, nil
}

func checkFormat(path string) error {
	content, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		return createWhole(path, func(draft string) error { return os.WriteFile(draft, []byte(format+"\n"), 0o600) })
	}
	if found := strings.TrimSpace(string(content)); err == nil && found != format {
		return fmt.Errorf("its format is %.80q and this assay reads %q; use the assay that wrote it, or another --data-dir", found, format)
	}
	return err
}

func createDatabase(path string) error {
	if _, err := os.Stat(path); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return createWhole(path, func(draft string) error {
		return sqlite.SetupSchema(database(draft, map[string]string{"mode": "rwc", "journal_mode": "off", "synchronous": "off"}))
	})
}

// createWhole creates a file atomically, so that a killed process leaves it complete or absent.
func createWhole(path string, write func(draft string) error) error {
	draft := path + ".new"
	file, err := os.OpenFile(draft, os.O_CREATE|os.O_TRUNC|os.O_WRONLY, 0o600)
	if err != nil {
		return err
	}
	if err := errors.Join(write(draft), file.Sync(), file.Close()); err != nil {
		return err
	}
	return os.Rename(draft, path)
}

// With these pragmas each commit is on the disk before it is acknowledged, so not even a power cut
// loses it. Only macOS needs fullfsync for that.
func onDisk(path string) *config.SQL {
	return database(path, map[string]string{
		"mode": "rw", "journal_mode": "wal", "synchronous": "full", "fullfsync": "on",
		"busy_timeout": "10000", "cache_size": "-32000", "temp_store": "memory", "wal_autocheckpoint": "4000",
	})
}

func database(path string, attributes map[string]string) *config.SQL {
	// The name becomes part of a URI.
	name := (&url.URL{Path: path}).EscapedPath()
	return &config.SQL{PluginName: sqliteplugin.PluginName, DatabaseName: name, ConnectAttributes: attributes}
}

// createNamespace leaves an existing namespace as it is.
func createNamespace(database *config.SQL) error {
	namespace, err := sqlite.NewNamespaceConfig(layout.Cluster, client.DefaultNamespace, false, connect.Attributes())
	if err != nil {
		return err
	}
	namespace.Detail.Config.Retention = durationpb.New(initialRetention)
	return sqlite.CreateNamespaces(database, namespace)
}
