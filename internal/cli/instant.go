package cli

import (
	"errors"
	"strconv"
	"strings"
	"time"

	"github.com/assay/assay/internal/text/timestamp"
)

// instant is a flag that takes a date, a time or an age.
type instant struct{ time.Time }

func (i *instant) Type() string { return "time" }

func (i *instant) String() string {
	if i.IsZero() {
		return ""
	}
	return i.Format(time.RFC3339)
}

func (i *instant) Set(text string) error {
	if date, err := time.Parse(time.DateOnly, text); err == nil {
		i.Time = date
		return nil
	}
	if moment, err := timestamp.Parse(text); err == nil || errors.Is(err, timestamp.ErrNoZone) {
		i.Time = moment
		return err
	}
	if age, err := time.ParseDuration(text); err == nil && age >= 0 {
		i.Time = time.Now().Add(-age)
		return nil
	}
	if days, err := strconv.ParseUint(strings.TrimSuffix(text, "d"), 10, 16); err == nil && strings.HasSuffix(text, "d") {
		i.Time = time.Now().UTC().AddDate(0, 0, -int(days))
		return nil
	}
	return errors.New("write a date such as 2026-11-01, a time such as 2026-11-01T09:00:00Z, or an age such as 36h or 30d")
}
