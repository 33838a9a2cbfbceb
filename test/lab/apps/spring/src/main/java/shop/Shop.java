package shop;

import io.sentry.Sentry;
import io.sentry.SentryLevel;
import java.math.BigDecimal;
import java.time.LocalDate;
import java.util.List;
import java.util.stream.IntStream;
import org.springframework.boot.SpringApplication;
import org.springframework.boot.autoconfigure.SpringBootApplication;
import org.springframework.http.ResponseEntity;
import org.springframework.web.bind.annotation.GetMapping;
import org.springframework.web.bind.annotation.RestController;

@SpringBootApplication
@RestController
public class Shop {
  private static final String FAULT = System.getenv("LAB_FAULT");

  public static void main(String[] args) {
    SpringApplication.run(Shop.class, args);
    if (System.getenv("LAB_BEACON") != null) {
      Sentry.captureMessage("release started", SentryLevel.INFO);
    }
  }

  @GetMapping("/products")
  String products() {
    return "products";
  }

  record Item(int id, String name, BigDecimal price, LocalDate added) {}

  /** A wait as for a database, and then work that is slow until the JIT has compiled it. */
  @GetMapping("/catalogue")
  List<Item> catalogue() throws InterruptedException {
    Thread.sleep(200);
    return IntStream.range(0, 500)
        .mapToObj(id -> new Item(id, "Item %05d".formatted(id), BigDecimal.valueOf(id, 2), LocalDate.ofEpochDay(id)))
        .toList();
  }

  @GetMapping("/checkout")
  ResponseEntity<String> checkout() {
    if ("exception".equals(FAULT)) {
      throw new IllegalStateException("the cart has no total");
    }
    if ("uncaptured".equals(FAULT)) {
      return ResponseEntity.internalServerError().body("sorry");
    }
    return ResponseEntity.ok("paid");
  }
}
