// Command nacos serves /api/order under a limit that is kept in Nacos or
// r-nacos. For a server with authentication, set HOTLIMIT_NACOS_USERNAME and
// HOTLIMIT_NACOS_PASSWORD.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"log"
	"net"
	"os"
	"strconv"
	"time"

	"github.com/hotlimit/hotlimit/examples/internal/service"
	"github.com/hotlimit/hotlimit/internal/nacosclient"
	"github.com/hotlimit/hotlimit/watcher/nacos"
)

const dataID = "hotlimit-rules"

func main() {
	addr := flag.String("nacos", "127.0.0.1:8848", "use the Nacos at this `address`, as host:port")
	service.Main(func(ctx context.Context, s *service.Service) error {
		guide, err := howToEdit(*addr, s.Rule(5))
		if err != nil {
			return errors.New("-nacos takes host:port, such as 127.0.0.1:8848")
		}
		config := nacos.Config{
			Addresses: []string{*addr},
			DataIDs:   []string{dataID},
			Username:  os.Getenv("HOTLIMIT_NACOS_USERNAME"),
			Password:  os.Getenv("HOTLIMIT_NACOS_PASSWORD"),
		}
		// While Nacos is down, the snapshot may still let the service start.
		if err := publishIfAbsent(ctx, config, s.Rule(100)); err != nil && ctx.Err() == nil {
			log.Printf("no starter rule was written (is -nacos right?): %v", err)
		}
		return s.Serve(ctx, nacos.New(config), "", guide)
	})
}

func publishIfAbsent(ctx context.Context, config nacos.Config, rule string) error {
	ctx, cancel := context.WithTimeout(ctx, 5*time.Second)
	defer cancel()
	client, err := nacosclient.Dial(ctx, nacosclient.Config{Addresses: config.Addresses, Username: config.Username, Password: config.Password})
	if err != nil {
		return err
	}
	defer client.Close()
	if err := client.Publish(ctx, dataID, rule, ""); !errors.Is(err, nacosclient.ErrConflict) {
		return err
	}
	return nil
}

func howToEdit(addr, rule string) (string, error) {
	host, portText, err := net.SplitHostPort(addr)
	if err != nil {
		return "", err
	}
	port, err := strconv.Atoi(portText)
	at := func(port int) string { return "http://" + net.JoinHostPort(host, strconv.Itoa(port)) }
	return fmt.Sprintf(`   In r-nacos, log in at %[3]s/rnacos/ (at first admin, admin).
   Click ConfigManagement, Config list, and Edit beside %[1]s.
   Set "count" to 5, click Confirm Change, then Confirm.

   In Nacos 2, open %[4]s/nacos/ instead.
   Under Configurations, click Edit beside %[1]s, set "count" to 5, and Publish.

   Or with only curl:

   curl %[4]s/nacos/v1/cs/configs -d dataId=%[1]s -d group=DEFAULT_GROUP --data-urlencode 'content=%[2]s'
`, dataID, rule, at(port+2000), at(port)), err
}
