// Streams an MPU-6050 over USB serial for `har-stream live PORT`.
// Needs the library "Adafruit MPU6050". This sketch has not been run on hardware.

#include <Adafruit_MPU6050.h>

const unsigned long PERIOD_MS = 20;  // 50 Hz

Adafruit_MPU6050 imu;
unsigned long sampledMs = 0;

void setup() {
  Serial.begin(115200);  // 9600 baud is too slow for 50 lines a second.
  while (!imu.begin()) {
    Serial.println("No MPU-6050 found. Check the wiring.");
    delay(1000);
  }
  // The smallest ranges clip while jogging.
  imu.setAccelerometerRange(MPU6050_RANGE_8_G);
  imu.setGyroRange(MPU6050_RANGE_1000_DEG);
  imu.setFilterBandwidth(MPU6050_BAND_21_HZ);
  sampledMs = millis();
}

void loop() {
  if (millis() - sampledMs < PERIOD_MS) return;
  sampledMs += PERIOD_MS;

  sensors_event_t acc, gyro, temperature;
  imu.getEvent(&acc, &gyro, &temperature);

  // Seconds are printed from integers: a 32-bit float loses the milliseconds within hours.
  char seconds[16];
  snprintf(seconds, sizeof seconds, "%lu.%03lu", sampledMs / 1000, sampledMs % 1000);
  Serial.print(seconds);
  for (int axis = 0; axis < 3; axis++) {
    Serial.print(',');
    Serial.print(acc.acceleration.v[axis] / SENSORS_GRAVITY_STANDARD, 4);  // g
  }
  for (int axis = 0; axis < 3; axis++) {
    Serial.print(',');
    Serial.print(gyro.gyro.v[axis], 4);  // rad/s
  }
  Serial.println();
}
