// Points on a grid of degrees. There are no tiles, because the page loads nothing from elsewhere.

import type { Point } from "./coordinates.ts";
import { getById, setContent } from "./dom.ts";
import { formatCount } from "./labels.ts";

const GRID_DEGREES = [0.001, 0.002, 0.005, 0.01, 0.02, 0.05, 0.1, 0.2, 0.5, 1, 2, 5, 10, 15, 30, 60, 90];
const GRID_PIXELS = 64;
/** The fraction of the canvas that the points span. */
const FILL_RATIO = 0.92;

const canvas = getById<HTMLCanvasElement>("canvas");
let currentPoints: Point[] = [];

function computeExtent(axis: 0 | 1): { middle: number; span: number } {
  const min = currentPoints.reduce((min, point) => Math.min(min, point[axis]), 180);
  const max = currentPoints.reduce((max, point) => Math.max(max, point[axis]), -180);
  return { middle: (min + max) / 2, span: Math.max(max - min, 0.01) };
}

function drawMap(): void {
  const { clientWidth: width, clientHeight: height } = canvas;
  const context = canvas.getContext("2d");
  if (!context || width === 0 || currentPoints.length === 0) return;
  canvas.width = width * devicePixelRatio;
  canvas.height = height * devicePixelRatio;
  context.scale(devicePixelRatio, devicePixelRatio);

  const [xExtent, yExtent] = [computeExtent(0), computeExtent(1)];
  // Away from the equator a degree of longitude is shorter.
  const xScale = Math.max(Math.cos((yExtent.middle * Math.PI) / 180), 0.2);
  const scale = FILL_RATIO * Math.min(width / (xExtent.span * xScale), height / yExtent.span);
  const projectX = (longitude: number): number => width / 2 + (longitude - xExtent.middle) * scale * xScale;
  const projectY = (latitude: number): number => height / 2 - (latitude - yExtent.middle) * scale;
  const step = GRID_DEGREES.find((degrees) => degrees * scale * xScale >= GRID_PIXELS) ?? 90;
  const getGridLines = (middle: number, limit: number): number[] =>
    Array.from({ length: 41 }, (_, index) =>
      Number(((Math.round(middle / step) + index - 20) * step).toFixed(3)),
    ).filter((degrees) => Math.abs(degrees) <= limit);

  const { color, borderColor, outlineColor } = getComputedStyle(canvas);
  const [meridians, parallels] = [getGridLines(xExtent.middle, 180), getGridLines(yExtent.middle, 90)];
  context.fillStyle = borderColor;
  for (const degrees of meridians) context.fillRect(Math.round(projectX(degrees)), 0, 1, height);
  for (const degrees of parallels) context.fillRect(0, Math.round(projectY(degrees)), width, 1);
  context.fillStyle = outlineColor;
  context.font = "10px system-ui";
  for (const degrees of meridians)
    if (projectX(degrees) < width - 36) context.fillText(`${degrees}°`, projectX(degrees) + 4, height - 5);
  for (const degrees of parallels)
    if (projectY(degrees) < height - 16) context.fillText(`${degrees}°`, 4, projectY(degrees) - 4);

  const [size, alpha] =
    currentPoints.length > 20_000 ? [1.5, 0.12] : currentPoints.length > 500 ? [2.5, 0.6] : [5, 0.9];
  context.fillStyle = color;
  context.globalAlpha = alpha;
  for (const [x, y] of currentPoints) context.fillRect(projectX(x) - size / 2, projectY(y) - size / 2, size, size);
}

new ResizeObserver(drawMap).observe(canvas);
matchMedia("(prefers-color-scheme: dark)").addEventListener("change", drawMap);

export function showMap(points: Point[]): void {
  currentPoints = points;
  getById("map").hidden = points.length === 0;
  setContent("map-note", formatCount(points.length, "point"));
  canvas.ariaLabel = `${formatCount(points.length, "point")} by longitude and latitude`;
  drawMap();
}
