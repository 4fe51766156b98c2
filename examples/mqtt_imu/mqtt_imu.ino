// Streams an MPU-6050 from an ESP32 over MQTT for `har-stream serve`, one message a second.
// Needs the libraries "Adafruit MPU6050" and "PubSubClient". This sketch has not been run on hardware.

#include <Adafruit_MPU6050.h>
#include <PubSubClient.h>
#include <WiFi.h>
#include <esp_timer.h>

const char *WIFI_NAME = "your network";
const char *WIFI_PASSWORD = "your network's password";
const char *BROKER = "broker.example";
const char *BROKER_USER = "your user";
const char *BROKER_PASSWORD = "your broker's password";
#define DEVICE "esp32"  // Must differ for each board.

const int PERIOD_MS = 20;  // 50 Hz
const int SAMPLES_PER_MESSAGE = 50;
const int MAX_QUEUED_SAMPLES = 500;

struct Sample {
  double timeS;
  float acc[3];   // g
  float gyro[3];  // rad/s
};

Adafruit_MPU6050 imu;
WiFiClient network;
PubSubClient mqtt(network);
QueueHandle_t samples;

// Sampling has its own task, so that a slow network does not disturb it.
// A full queue drops new samples, which har-stream reports as a gap.
void sampleForever(void *) {
  TickType_t wokenAt = xTaskGetTickCount();
  for (;;) {
    vTaskDelayUntil(&wokenAt, pdMS_TO_TICKS(PERIOD_MS));
    sensors_event_t acc, gyro, temperature;
    imu.getEvent(&acc, &gyro, &temperature);
    Sample sample;
    sample.timeS = esp_timer_get_time() / 1e6;
    for (int axis = 0; axis < 3; axis++) {
      sample.acc[axis] = acc.acceleration.v[axis] / SENSORS_GRAVITY_STANDARD;
      sample.gyro[axis] = gyro.gyro.v[axis];
    }
    xQueueSend(samples, &sample, 0);
  }
}

void setup() {
  Serial.begin(115200);
  while (!imu.begin()) {
    Serial.println("No MPU-6050 found. Check the wiring.");
    delay(1000);
  }
  imu.setAccelerometerRange(MPU6050_RANGE_8_G);
  imu.setGyroRange(MPU6050_RANGE_1000_DEG);
  imu.setFilterBandwidth(MPU6050_BAND_21_HZ);

  WiFi.begin(WIFI_NAME, WIFI_PASSWORD);
  mqtt.setServer(BROKER, 1883);
  mqtt.setBufferSize(4096);  // The default of 256 bytes would refuse every message.

  samples = xQueueCreate(MAX_QUEUED_SAMPLES, sizeof(Sample));
  xTaskCreate(sampleForever, "imu", 4096, nullptr, 2, nullptr);
}

void loop() {
  if (!mqtt.loop() && !(WiFi.isConnected() && mqtt.connect(DEVICE, BROKER_USER, BROKER_PASSWORD))) {
    Serial.println("Waiting for the network and the broker.");
    delay(1000);
    return;
  }
  if (uxQueueMessagesWaiting(samples) < SAMPLES_PER_MESSAGE) {
    delay(PERIOD_MS);
    return;
  }
  String message = "{\"samples\":[";
  for (int i = 0; i < SAMPLES_PER_MESSAGE; i++) {
    Sample s;
    xQueueReceive(samples, &s, 0);
    char row[96];
    snprintf(row, sizeof row, "%s[%.3f,%.4f,%.4f,%.4f,%.4f,%.4f,%.4f]", i ? "," : "", s.timeS,
             s.acc[0], s.acc[1], s.acc[2], s.gyro[0], s.gyro[1], s.gyro[2]);
    message += row;
  }
  message += "]}";
  mqtt.publish("har/" DEVICE "/imu", message.c_str());
}
