export * from "./summaries.ts";
export {
  createFileWriter,
  type DefaultWriterOptions,
  type FileWriterOptions,
  flush,
  recordIf,
  type SummaryStep,
  SummaryWriter,
  setStep,
} from "./writer.ts";
