import com.sun.net.httpserver.HttpExchange;
import com.sun.net.httpserver.HttpServer;
import java.io.IOException;
import java.net.InetSocketAddress;
import java.util.Map;
import java.util.TreeMap;
import java.util.concurrent.Executors;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** A web service that logs through Logback, and names its metrics as Spring does by default, with no buckets. */
public class Shop {
  private static final Logger log = LoggerFactory.getLogger(Shop.class);
  private static final boolean faulty = "bad".equals(System.getenv("VERSION"));
  private static final long started = System.nanoTime();
  private static final Map<Integer, double[]> countAndSeconds = new TreeMap<>();

  public static void main(String[] args) throws IOException {
    HttpServer server = HttpServer.create(new InetSocketAddress(8080), 0);
    server.setExecutor(Executors.newFixedThreadPool(8));
    server.createContext("/metrics", exchange -> reply(exchange, 200, metrics()));
    server.createContext("/", Shop::serve);
    server.start();
    log.info("Started Shop");
  }

  private static void serve(HttpExchange exchange) throws IOException {
    long began = System.nanoTime();
    int status = 200;
    try {
      // Its caches are cold for the first minute and a half, which makes it four times slower.
      Thread.sleep(began - started < 90e9 ? 160 : 40);
      log.info("priced a cart in {}", currency().toUpperCase());
    } catch (RuntimeException | InterruptedException e) {
      log.error("cannot price the cart", e);
      status = 500;
    }
    synchronized (countAndSeconds) {
      double[] totals = countAndSeconds.computeIfAbsent(status, s -> new double[2]);
      totals[0]++;
      totals[1] += (System.nanoTime() - began) / 1e9;
    }
    reply(exchange, status, "");
  }

  private static String currency() {
    return faulty && Math.random() < 0.02 ? null : "eur";
  }

  private static String metrics() {
    StringBuilder text = new StringBuilder();
    synchronized (countAndSeconds) {
      countAndSeconds.forEach((status, totals) -> {
        String labels = "{uri=\"/cart\",status=\"" + status + "\"} ";
        text.append("http_server_requests_seconds_count" + labels + totals[0] + "\nhttp_server_requests_seconds_sum" + labels + totals[1] + "\n");
      });
    }
    return text.toString();
  }

  private static void reply(HttpExchange exchange, int status, String text) throws IOException {
    exchange.getResponseHeaders().set("Content-Type", "text/plain; version=0.0.4");
    exchange.sendResponseHeaders(status, text.isEmpty() ? -1 : text.length());
    exchange.getResponseBody().write(text.getBytes());
    exchange.close();
  }
}
