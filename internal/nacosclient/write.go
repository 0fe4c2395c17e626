package nacosclient

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/nacos-group/nacos-sdk-go/v2/util"
	"github.com/nacos-group/nacos-sdk-go/v2/vo"
)

// noDocument is the MD5 of no text, which matches no stored document. Nacos
// creates a missing one whatever sum is given, so this means "only create".
const noDocument = "d41d8cd98f00b204e9800998ecf8427e"

// Publish replaces the content of dataID if it is still previous, where ""
// means that the document does not exist. Otherwise the error matches
// [ErrConflict].
//
// Nacos compares and swaps in one step. r-nacos ignores the condition, and
// there only a read just before the write guards it.
func (c *Client) Publish(ctx context.Context, dataID, content, previous string) error {
	conflict := fmt.Errorf("%s: %w", dataID, ErrConflict)
	current, err := c.Read(ctx, dataID)
	if err != nil {
		return err
	}
	if current != previous {
		return conflict
	}
	err = c.publish(ctx, dataID, content, cmp.Or(util.Md5(previous), noDocument))
	if err == nil || !isConflict(err) {
		return err
	}
	// The SDK repeats a write whose reply was lost, which then conflicts with
	// itself. Reads lag behind writes, hence the pause.
	if err := pause(ctx, readSpacing); err != nil {
		return conflict
	}
	if current, err := c.Read(ctx, dataID); err != nil || current != content {
		return conflict
	}
	return nil
}

// Overwrite sets the content of dataID, whatever it was.
func (c *Client) Overwrite(ctx context.Context, dataID, content string) error {
	return c.publish(ctx, dataID, content, "")
}

// Delete removes dataID, if it exists.
func (c *Client) Delete(ctx context.Context, dataID string) error {
	return c.write(ctx, c.sdk.DeleteConfig, c.param(dataID))
}

func (c *Client) publish(ctx context.Context, dataID, content, previousMD5 string) error {
	if strings.TrimSpace(content) == "" {
		return errors.New("a blank document cannot be stored in Nacos")
	}
	param := c.param(dataID)
	param.Content, param.CasMd5, param.Type = content, previousMD5, "json"
	return c.write(ctx, c.sdk.PublishConfig, param)
}

func (c *Client) write(ctx context.Context, send func(vo.ConfigParam) (bool, error), param vo.ConfigParam) error {
	if err := CheckDataIDs(param.DataId); err != nil {
		return err
	}
	_, err := c.sdk.call(ctx, func() (string, error) {
		_, err := send(param) // false always comes with an error
		return "", err
	})
	if err != nil {
		return c.explain(ctx, err)
	}
	c.worked = true
	return nil
}
