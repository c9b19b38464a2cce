// The attributes that a node has beyond those that its op declares.

import { create } from "@bufbuild/protobuf";
import { type AttrValue, attr, checkAttr } from "../core/attrs.ts";
import { attrFromProto, attrToProto, kindOfAttr } from "../formats/attr-value.ts";
import { type NodeDef, NodeDefSchema } from "../formats/protos/node_def_pb.ts";

/** The `_class` attribute lists the nodes that a node is colocated with, each with this prefix. */
const COLOCATION_MARK = "loc:@";

export function readExtra(extras: NodeDef | undefined, name: string): AttrValue | undefined {
  const proto = extras && Object.hasOwn(extras.attr, name) ? extras.attr[name] : undefined;
  const kind = proto && kindOfAttr(proto);
  if (!proto || !kind) return undefined;
  const value = attrFromProto(proto, kind, (reference) => ({ name: reference.name }));
  return checkAttr(name, kind, value);
}

/** The names of the nodes whose device a node must share. */
export function colocatedNames(extras: NodeDef | undefined): string[] {
  return [readExtra(extras, "_class")]
    .flat()
    .filter((entry): entry is string => typeof entry === "string" && entry.startsWith(COLOCATION_MARK))
    .map((entry) => entry.slice(COLOCATION_MARK.length));
}

/** Returns `extras` with its colocation list set to these nodes. */
export function colocationExtras(nodes: readonly { readonly name: string }[], extras?: NodeDef): NodeDef | undefined {
  if (nodes.length === 0) return extras;
  const marks = nodes.map(({ name }) => COLOCATION_MARK + name);
  return {
    ...(extras ?? create(NodeDefSchema)),
    attr: { ...extras?.attr, _class: attrToProto(marks, attr.strings()) },
  };
}
