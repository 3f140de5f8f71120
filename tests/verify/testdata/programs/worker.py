"""A queue worker with no port and no metrics. Its bad version deadlocks after a few jobs."""
import itertools
import logging
import os
import random
import threading
import time

logging.basicConfig(level=logging.INFO, format="%(asctime)s %(levelname)s %(name)s: %(message)s")
log, lock = logging.getLogger("worker"), threading.Lock()

for done in itertools.count():
    time.sleep(random.expovariate(1))
    job = random.randrange(10**6)
    try:
        with lock:
            if os.environ["VERSION"] == "bad" and done == 20:
                lock.acquire()
            if random.random() < 0.05:
                raise TimeoutError("the mail server did not answer")
            log.info("sent the invoice of order %d", job)
    except TimeoutError:
        log.exception("job %d will be retried", job)
