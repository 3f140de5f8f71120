package providers

import (
	"bytes"
	"cmp"
	"context"
	"encoding/base64"
	"encoding/csv"
	"errors"
	"fmt"
	"io"
	"net/url"
	"slices"
	"strconv"
	"time"

	"github.com/assay/assay/api/v1alpha1"
	"github.com/assay/assay/internal/analysis/judge"
)

const influxdbTimeout = 20 * time.Second

func checkInfluxdb(metric v1alpha1.Metric) error {
	return required("query", metric.Provider.Influxdb.Query)
}

func (c *Client) influxdbAccount(ctx context.Context, call Call) (account, error) {
	found, err := readSecret(ctx, call.Secrets, c.argoNamespace, cmp.Or(call.Metric.Provider.Influxdb.Profile, "influxdb"))
	if err != nil {
		return account{}, err
	}
	user := account{key: found.get("authToken"), tenant: found.get("org"), route: route{trusted: true}}
	call.Scrubber.Add(user.key)
	user.address, err = parseAddress("the address in Secret "+found.name, found.get("address"))
	return user, cmp.Or(found.need("address", "authToken", "org"), err)
}

func (c *Client) fetchInfluxdb(ctx context.Context, call Call) (judge.Reading, error) {
	user, err := c.influxdbAccount(ctx, call)
	if err != nil {
		return judge.Reading{}, err
	}
	req, err := jsonPost(endpoint(user.address, "api/v2/query", url.Values{"org": {user.tenant}}), map[string]any{
		"query": call.Metric.Provider.Influxdb.Query, "type": "flux",
		"dialect": map[string]any{"annotations": []string{"datatype", "group", "default"}, "delimiter": ",", "header": true},
	})
	if err != nil {
		return judge.Reading{}, err
	}
	req.header.Set("Authorization", "Token "+user.key)
	req.route, req.timeout = user.route, influxdbTimeout
	got, err := c.send(ctx, call, req)
	if err != nil {
		return judge.Reading{}, err
	}
	if !got.ok() {
		return judge.Reading{}, got.refusal()
	}
	values, err := fluxValues(got)
	if err != nil {
		return judge.Reading{}, err
	}
	if len(values) == 0 {
		return judge.Reading{}, fmt.Errorf("%w: the query returned no rows", ErrNoData)
	}
	return judge.Reading{Result: values, Value: fmt.Sprint(values)}, nil
}

// fluxTable is the schema that a block of annotated CSV declares for its rows.
type fluxTable struct{ types, defaults, columns []string }

// fluxValues reads the _value of every row. An error table anywhere spoils them all.
func fluxValues(got reply) ([]any, error) {
	reader := csv.NewReader(bytes.NewReader(got.body))
	reader.FieldsPerRecord = -1
	var values []any
	var table fluxTable
	for {
		row, err := reader.Read()
		switch {
		case errors.Is(err, io.EOF):
			return values, nil
		case err != nil:
			return nil, got.malformed(err.Error())
		case row[0] != "" && table.columns != nil:
			table = fluxTable{}
		}
		switch {
		case row[0] == "#datatype":
			table.types = row
		case row[0] == "#default":
			table.defaults = row
		case row[0] == "#group":
		case row[0] != "" || len(row) != len(table.types):
			return nil, got.malformed("a row does not fit its #datatype annotation")
		case table.columns == nil:
			table.columns = row
		case slices.Equal(table.columns, []string{"", "error", "reference"}):
			return nil, got.queryFailed(row[1])
		default:
			value, err := table.value(row)
			if err != nil {
				return nil, got.malformed(err.Error())
			}
			values = append(values, value)
		}
	}
}

func (t fluxTable) value(row []string) (any, error) {
	i := slices.Index(t.columns, "_value")
	if i < 0 {
		return nil, nil
	}
	cell := row[i]
	if cell == "" && i < len(t.defaults) {
		cell = t.defaults[i]
	}
	if cell == "" {
		return nil, nil
	}
	switch t.types[i] {
	case "double":
		return strconv.ParseFloat(cell, 64)
	case "long":
		return strconv.ParseInt(cell, 10, 64)
	case "unsignedLong":
		return strconv.ParseUint(cell, 10, 64)
	case "boolean":
		return strconv.ParseBool(cell)
	case "string":
		return cell, nil
	case "dateTime", "dateTime:RFC3339", "dateTime:RFC3339Nano":
		return time.Parse(time.RFC3339Nano, cell)
	case "duration":
		return time.ParseDuration(cell)
	case "base64Binary":
		return base64.StdEncoding.DecodeString(cell)
	}
	return nil, fmt.Errorf("_value has the unknown type %s", t.types[i])
}
