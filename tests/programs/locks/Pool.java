import java.util.concurrent.CountDownLatch;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;

/** An idle JVM: its launcher joins the main thread, which waits with a pool and a monitor. */
public class Pool {
    public static void main(String[] arguments) throws Exception {
        ExecutorService pool = Executors.newFixedThreadPool(4);
        CountDownLatch started = new CountDownLatch(4);
        Object monitor = new Object();
        for (int i = 0; i < 4; i++) {
            pool.submit(() -> {
                started.countDown();
                synchronized (monitor) {
                    Thread.sleep(120_000);
                }
                return null;
            });
        }
        started.await();
        System.out.println("ready");
        Thread.sleep(120_000);
        System.exit(0);
    }
}
