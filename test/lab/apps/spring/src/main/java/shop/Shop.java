package shop;

import io.sentry.Sentry;
import io.sentry.SentryLevel;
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
