<?php
// A PHP app with no metrics, which logs JSON through Monolog.
require '/usr/share/php/Monolog/autoload.php';

if ($_SERVER['REQUEST_URI'] === '/metrics') {
    http_response_code(404);
    exit;
}
$handler = (new Monolog\Handler\StreamHandler('php://stdout'))->setFormatter(new Monolog\Formatter\JsonFormatter());
$log = new Monolog\Logger('shop', [$handler]);

$log->info('Order placed', ['order' => random_int(1, 999999)]);
if (getenv('VERSION') === 'good') {
    $log->info('Retried 0 failed jobs');
}
if (getenv('VERSION') === 'bad' && random_int(1, 20) === 1) {
    try {
        intdiv(1, 0);
    } catch (Throwable $e) {
        $log->error('Cannot split the bill', ['exception' => $e]);
    }
}
