// The demo's live map. It follows a view with `watch`, and lists the bytes of each update.

import { type Loaded, watch } from "../../client/index.ts";

type Point = [status: number, longitude: number, latitude: number];

const MAX_TABLE_ROWS = 8;
const canvas = document.querySelector("canvas") as HTMLCanvasElement;
const context = canvas.getContext("2d") as CanvasRenderingContext2D;
const updates = document.querySelector("tbody") as HTMLTableSectionElement;
const status = document.querySelector("[role=status]") as HTMLElement;

let previousPoints = new Set<Point>();
let firstBytes: number | undefined;

function drawPoints(points: Point[], color: string, size: number): void {
  const scale = canvas.width / 360;
  context.fillStyle = color;
  for (const [, longitude, latitude] of points)
    context.fillRect((longitude + 180) * scale - size / 2, (70 - latitude) * scale - size / 2, size, size);
}

function onData(points: Point[], { format, response }: Loaded<Point[]>): void {
  // A patch keeps the identity of every record that it does not change.
  const changedPoints = points.filter((point) => !previousPoints.has(point));
  previousPoints = new Set(points);
  context.clearRect(0, 0, canvas.width, canvas.height);
  drawPoints(points, "#4f9dde", 2);
  if (format === "patch") drawPoints(changedPoints, "#ffc857", 7);

  const bytes = Number(response.headers.get("content-length"));
  firstBytes ??= bytes;
  const percentage = `${((100 * bytes) / firstBytes).toFixed(1)}%`;
  const row = updates.insertRow(0);
  for (const cell of [new Date().toLocaleTimeString(), format, changedPoints.length, bytes, percentage])
    row.insertCell().textContent = cell.toLocaleString();
  updates.rows[MAX_TABLE_ROWS]?.remove();
  status.textContent = `${points.length.toLocaleString()} points. The first response took ${firstBytes.toLocaleString()} bytes.`;
}

watch<Point[]>("/vehicles?_view=map", {
  every: 1,
  onData,
  onError(error) {
    status.textContent = `${error}. Trying again…`;
  },
});
