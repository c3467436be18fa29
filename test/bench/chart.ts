const [WIDTH, LEFT, ROW] = [720, 170, 38];

/** Paired bars of the cold-miss waits, as SVG that reads on light and dark pages. */
export function renderChart(rows) {
  const scale = (WIDTH - LEFT - 130) / Math.max(...rows.map(({ baseline }) => baseline));
  const renderBar = (y, ms, colour, note) =>
    `<rect x="${LEFT}" y="${y}" width="${(ms * scale).toFixed(1)}" height="13" fill="${colour}"/><text x="${(LEFT + ms * scale + 6).toFixed(1)}" y="${y + 11}">${ms.toFixed(0)} ms${note}</text>`;
  const bars = rows.map(({ label, baseline, ours }, index) => {
    const y = 44 + index * ROW;
    const name = `<text x="${LEFT - 10}" y="${y + 18}" text-anchor="end">${label}</text>`;
    return (
      name +
      renderBar(y, baseline, "#9aa4b2", "") +
      renderBar(y + 15, ours, "#2f81f7", `, ${(baseline / ours).toFixed(1)}x`)
    );
  });
  const height = 50 + rows.length * ROW;
  return [
    `<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 ${WIDTH} ${height}" font-family="sans-serif" font-size="13" fill="#1f2328">`,
    "<title>The wait for a cold miss at 20 Mbit/s</title>",
    `<rect width="${WIDTH}" height="${height}" fill="#fff"/>`,
    `<text x="${LEFT}" y="24" font-weight="bold">The wait for a cold miss at 20 Mbit/s: <tspan fill="#6b7585">baseline</tspan> and <tspan fill="#2f81f7">Wireshift</tspan></text>`,
    ...bars,
    "</svg>\n",
  ].join("\n");
}
