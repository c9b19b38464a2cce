// Draws a model's layers and their connections as SVG.

import { formatShape, type Shape } from "../core/shape.ts";
import type { BaseLayer } from "./layers/base-layer.ts";
import { outputShapesOf } from "./layers/layer.ts";
import type { Network } from "./network.ts";
import { OperationLayer } from "./operations/operation.ts";
import { serializedNameOf } from "./serialization.ts";
import { kerasTensorsIn } from "./symbolic.ts";

const [WIDTH, HEIGHT, GAP] = [220, 64, 32];

const escaped = (text: string): string => text.replace(/[<>&"]/g, (character) => `&#${character.charCodeAt(0)};`);

/** A picture of the model as SVG text, with a box for each call of a layer. A subclassed model shows its layers in a column. */
export function plotModel(model: BaseLayer): string {
  const { network } = model as { network?: Network };
  const boxes: { layer: BaseLayer; shapes: readonly Shape[]; parents: number[] }[] = network
    ? network.calls.map((call) => ({
        layer: call.layer,
        shapes: kerasTensorsIn(call.output).map(({ staticShape }) => staticShape),
        parents: network.parentsOf(call).map((parent) => network.calls.indexOf(parent)),
      }))
    : model.innerLayers().all.map((layer, i) => ({
        layer,
        shapes: outputShapesOf(layer) ?? [],
        parents: i > 0 && "declaresInput" in model ? [i - 1] : [],
      }));
  const places: { row: number; x: number; y: number }[] = [];
  for (const [i, { parents }] of boxes.entries()) {
    const row = network ? Math.max(-1, ...parents.map((parent) => places[parent].row)) + 1 : i;
    const column = places.filter((place) => place.row === row).length;
    places.push({ row, x: 2 * GAP + column * (WIDTH + GAP), y: GAP + row * (HEIGHT + GAP) });
  }
  const edges = boxes.flatMap(({ parents }, i) =>
    parents.map((parent) => {
      const [from, to] = [places[parent], places[i]];
      // An edge that skips rows leaves by the side, so that it does not hide behind the boxes between.
      const path =
        to.row > from.row + 1
          ? `M${from.x},${from.y + HEIGHT / 2} C${from.x - 2 * GAP},${from.y + HEIGHT} ${to.x - 2 * GAP},${to.y} ${to.x},${to.y + HEIGHT / 2}`
          : `M${from.x + WIDTH / 2},${from.y + HEIGHT} L${to.x + WIDTH / 2},${to.y}`;
      return `<path d="${path}" fill="none" stroke="black" marker-end="url(#arrow)"/>`;
    }),
  );
  const nodes = boxes.map(({ layer, shapes }, i) => {
    const kind = layer instanceof OperationLayer ? layer.serialized.class_name : serializedNameOf(layer);
    const lines = [layer.name, kind, shapes.map(formatShape).join(" ")].map(
      (line, row) => `<text x="${WIDTH / 2}" y="${18 * row + 18}">${escaped(line)}</text>`,
    );
    return `<g transform="translate(${places[i].x},${places[i].y})"><rect width="${WIDTH}" height="${HEIGHT}" rx="6" fill="white" stroke="black"/>${lines.join("")}</g>`;
  });
  const [width, height] = [
    Math.max(0, ...places.map(({ x }) => x)) + WIDTH + GAP,
    Math.max(0, ...places.map(({ y }) => y)) + HEIGHT + GAP,
  ];
  return [
    `<svg xmlns="http://www.w3.org/2000/svg" width="${width}" height="${height}" font-family="sans-serif" font-size="13" text-anchor="middle">`,
    '<marker id="arrow" markerWidth="8" markerHeight="8" refX="8" refY="4" orient="auto"><path d="M0,0 L8,4 L0,8 z"/></marker>',
    ...edges,
    ...nodes,
    "</svg>\n",
  ].join("\n");
}
