# `npm run protos` turns each file of this folder into src/formats/protos/NAME_pb.ts, which is committed.
# The files declare only the fields that Tensorloom uses, under TensorFlow's names and field numbers.
version: v2
inputs:
  - directory: proto
plugins:
  - local: protoc-gen-es
    out: src/formats/protos
    opt:
      - target=ts
      - import_extension=ts
      - erasable_syntax=true
