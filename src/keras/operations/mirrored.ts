// The functions of TensorFlow whose twins here take the same arguments, for `TFOpLambda` layers.
//
// An entry is the function's name in files, with any other names after a bar. In parentheses come its further positional
// parameters, and after a semicolon its options. A slash separates the names of one parameter, and
// `~` marks one that changes no result. The twin has the first name's last part, in camel case.

import * as array from "../../api/array/index.ts";
import * as bitwise from "../../api/bitwise/index.ts";
import * as image from "../../api/image/index.ts";
import * as indexing from "../../api/indexing/index.ts";
import * as linalg from "../../api/linalg/index.ts";
import * as math from "../../api/math/index.ts";
import * as nn from "../../api/nn/index.ts";
import * as random from "../../api/random/index.ts";
import * as reduce from "../../api/reduction/index.ts";
import * as signal from "../../api/signal/index.ts";
import * as sorting from "../../api/sorting.ts";
import { unimplemented } from "../../core/errors.ts";
import { isPlainObject } from "../../core/nest.ts";
import { camelKeys } from "../serialization.ts";
import type { Compute } from "./arguments.ts";

const GENERAL = `
  math.acos math.acosh math.asin math.asinh math.atan math.atanh math.erfc math.erfinv math.erfcinv math.ndtri
  math.lgamma math.digamma math.lbeta math.rint math.is_inf math.is_finite math.reciprocal_no_nan math.add_n
  math.bessel_i0 math.bessel_i0e math.bessel_i1 math.bessel_i1e math.real math.imag math.angle math.conj
  math.invert_permutation math.multiply_no_nan(y) math.xlogy(y) math.xlog1py(y) math.xdivy(y) math.nextafter(x2)
  math.igamma(x) math.igammac(x) math.polygamma(x) math.zeta(q) math.betainc(b,x) math.polyval(x)
  math.cumprod(;axis,exclusive,reverse) math.reduce_euclidean_norm(;axis,keepdims)
  math.count_nonzero|compat.v1.math.count_nonzero(;axis/reduction_indices,keepdims/keep_dims,dtype)
  math.top_k(k;sorted)
  math.segment_sum(segment_ids) math.segment_mean(segment_ids) math.segment_prod(segment_ids)
  math.segment_max(segment_ids) math.segment_min(segment_ids) math.unsorted_segment_sum(segment_ids,num_segments)
  math.unsorted_segment_mean(segment_ids,num_segments) math.unsorted_segment_max(segment_ids,num_segments)
  math.unsorted_segment_min(segment_ids,num_segments) math.unsorted_segment_prod(segment_ids,num_segments)
  dtypes.complex(imag) dtypes.saturate_cast(dtype) bitcast(type) truncatemod(y) clip_by_norm(clip_norm;axes)
  sort(;axis,direction) argsort(;axis,direction,~stable) searchsorted(values;side,out_type) linspace(stop,num;axis)
  size|compat.v1.size(;out_type) rank ensure_shape(shape) zeros(;dtype) ones(;dtype) sequence_mask(;maxlen,dtype)
  gather_nd|compat.v1.gather_nd(indices;batch_dims) boolean_mask|compat.v1.boolean_mask(mask;axis)
  scatter_nd(updates,shape) tensor_scatter_nd_update(indices,updates) tensor_scatter_nd_add(indices,updates)
  tensor_scatter_nd_sub(indices,updates) tensor_scatter_nd_max(indices,updates) tensor_scatter_nd_min(indices,updates)
  reverse_sequence(seq_lengths;seq_axis,batch_axis) unique(;out_idx) unique_with_counts(;out_idx) unravel_index(dims)
  space_to_batch|space_to_batch_nd(block_shape,paddings) batch_to_space|compat.v1.batch_to_space_nd(block_shape,crops)
  strided_slice(begin,end;strides,begin_mask,end_mask,ellipsis_mask,new_axis_mask,shrink_axis_mask)
  bitwise.invert bitwise.bitwise_and(y) bitwise.bitwise_or(y) bitwise.bitwise_xor(y) bitwise.left_shift(y)
  bitwise.right_shift(y) math.cumulative_logsumexp(;axis,exclusive,reverse)
  math.unsorted_segment_sqrt_n(segment_ids,num_segments) linalg.global_norm broadcast_dynamic_shape(shape_y)
  dynamic_partition(partitions,num_partitions) histogram_fixed_width(value_range;nbins,dtype) identity_n`;

const LINALG = `
  eye(;num_columns,batch_shape,dtype) tensordot(b,axes) norm|compat.v1.norm(;ord,axis,keepdims/keep_dims)
  linalg.normalize(;ord,axis) linalg.matrix_transpose(;conjugate) linalg.adjoint linalg.trace linalg.cross(b)
  linalg.det linalg.logdet linalg.slogdet linalg.cholesky linalg.sqrtm linalg.eigh linalg.eigvalsh linalg.inv(;adjoint)
  linalg.pinv(;rcond) linalg.qr(;full_matrices) linalg.svd(;full_matrices,compute_uv) linalg.solve(rhs;adjoint)
  linalg.triangular_solve(rhs;lower,adjoint) linalg.cholesky_solve(rhs) linalg.lstsq(rhs;l2_regularizer,fast)
  linalg.matvec(b;transpose_a,adjoint_a) linalg.band_part(num_lower,num_upper) linalg.set_diag(diagonal;k,align)
  linalg.diag(;k,num_rows,num_cols,padding_value,align) linalg.diag_part(;k,padding_value,align)
  linalg.lu linalg.matrix_rank(;tol) linalg.tensor_diag linalg.tensor_diag_part`;

const NN = `
  math.in_top_k(predictions,k)
  nn.l2_loss nn.moments|compat.v1.nn.moments(axes;keepdims/keep_dims,~shift)
  nn.batch_normalization(mean,variance,offset,scale,variance_epsilon)
  nn.local_response_normalization(;depth_radius,bias,alpha,beta) nn.dropout(rate;noise_shape,seed)
  nn.embedding_lookup|compat.v1.nn.embedding_lookup(ids;max_norm,~validate_indices)
  nn.conv1d|compat.v1.nn.conv1d(filters,stride,padding;data_format,dilations,~use_cudnn_on_gpu)
  nn.conv2d|compat.v1.nn.conv2d(filters/filter,strides,padding;data_format,dilations,~use_cudnn_on_gpu)
  nn.conv3d|compat.v1.nn.conv3d(filters/filter,strides,padding;data_format,dilations)
  nn.depthwise_conv2d|compat.v1.nn.depthwise_conv2d(filter,strides,padding;data_format,dilations/rate)
  nn.separable_conv2d(depthwise_filter,pointwise_filter,strides,padding;data_format,dilations)
  nn.dilation2d(filters,strides,padding;dilations) nn.erosion2d(filters,strides,padding;dilations)
  nn.conv2d_transpose|compat.v1.nn.conv2d_transpose(filters/filter,output_shape,strides,padding;data_format,dilations)
  nn.max_pool1d(ksize,strides,padding;data_format) nn.max_pool2d|compat.v1.nn.max_pool(ksize,strides,padding;data_format)
  nn.max_pool3d(ksize,strides,padding;data_format) nn.avg_pool1d(ksize,strides,padding;data_format)
  nn.avg_pool2d|compat.v1.nn.avg_pool(ksize,strides,padding;data_format) nn.avg_pool3d(ksize,strides,padding;data_format)
  nn.sigmoid_cross_entropy_with_logits(logits) nn.softmax_cross_entropy_with_logits(logits;axis)
  nn.sparse_softmax_cross_entropy_with_logits(logits) nn.weighted_cross_entropy_with_logits(logits,pos_weight)`;

const IMAGE = `
  image.per_image_standardization image.rgb_to_grayscale image.grayscale_to_rgb image.rgb_to_hsv image.hsv_to_rgb
  image.flip_left_right image.flip_up_down image.rot90(;k) image.central_crop(central_fraction)
  image.convert_image_dtype(dtype;saturate) image.adjust_brightness(delta) image.adjust_contrast(contrast_factor)
  image.adjust_hue(delta) image.adjust_saturation(saturation_factor) image.adjust_gamma(;gamma,gain) image.psnr(b,max_val)
  image.crop_to_bounding_box(offset_height,offset_width,target_height,target_width)
  image.pad_to_bounding_box(offset_height,offset_width,target_height,target_width)
  image.resize_with_crop_or_pad(target_height,target_width)
  image.resize_with_pad(target_height,target_width;method,antialias) image.extract_patches(sizes,strides,rates,padding)
  image.crop_and_resize(boxes,box_indices,crop_size;method,extrapolation_value)
  image.non_max_suppression(scores,max_output_size;iou_threshold,score_threshold)
  image.random_flip_left_right(;seed) image.random_flip_up_down(;seed) image.random_brightness(max_delta;seed)
  image.random_contrast(lower,upper;seed) image.random_hue(max_delta;seed) image.random_saturation(lower,upper;seed)
  image.random_crop(size;seed) image.non_max_suppression_with_scores(scores,max_output_size;iou_threshold,score_threshold,soft_nms_sigma)
  image.combined_non_max_suppression(scores,max_output_size_per_class,max_total_size;iou_threshold,score_threshold,pad_per_class,clip_boxes)`;

const SIGNAL = `
  signal.fft signal.fft2d signal.fft3d signal.ifft signal.ifft2d signal.ifft3d signal.rfft(;fft_length)
  signal.rfft2d(;fft_length) signal.irfft(;fft_length) signal.irfft2d(;fft_length) signal.fftshift(;axes)
  signal.ifftshift(;axes) signal.dct(;type,n,norm) signal.idct(;type,n,norm) signal.overlap_and_add(frame_step)
  signal.frame(frame_length,frame_step;pad_end,pad_value,axis) signal.stft(frame_length,frame_step;fft_length,pad_end)
  signal.inverse_stft(frame_length,frame_step;fft_length) signal.mfccs_from_log_mel_spectrograms`;

const RANDOM = `
  random.normal(;mean,stddev,dtype,seed) random.truncated_normal(;mean,stddev,dtype,seed)
  random.uniform(;minval,maxval,dtype,seed) random.shuffle(;seed) random.categorical(num_samples;dtype,seed)`;

const plain = (name: string): string => name.replaceAll("_", "").toLowerCase();

/** The function with this name in files, if it has a twin. */
export function findMirrored(name: string): Compute | undefined {
  const general = { ...array, ...indexing, ...math, ...reduce, ...sorting, ...bitwise };
  const groups = [
    [GENERAL, general],
    [LINALG, linalg],
    [NN, nn],
    [IMAGE, image],
    [SIGNAL, signal],
    [RANDOM, random],
  ] as const;
  for (const [entries, twins] of groups) {
    for (const entry of entries.trim().split(/\s+/)) {
      const [names, positional = [], optional = []] = entry
        .split(/[(;)]/)
        .map((part) => part.split(/[,|]/).filter(Boolean));
      if (!names.includes(name)) continue;
      const twin = Object.entries(twins).find(([key]) => plain(key) === plain(names[0].replace(/.*\./, "")))?.[1] as (
        ...args: unknown[]
      ) => unknown;
      return (x, named) => {
        // In Python, a null leaves out a window function, which is the one argument that a file cannot hold otherwise.
        if ("window_fn" in named) throw unimplemented("the argument window_fn is not supported.");
        const read = (keys: string): unknown =>
          keys
            .replace("~", "")
            .split("/")
            .map((key) => named[key])
            .find((value) => value !== undefined);
        const given = optional.map(
          (keys) => [keys.replace(/\/.*/, "").replace("keepdims", "keep_dims"), read(keys)] as const,
        );
        const options = camelKeys(Object.fromEntries(given.filter(([key]) => !key.startsWith("~"))));
        // Python's `None` is a null, but for `k`, where the twin's default is Python's.
        const args = positional.map((keys) => read(keys) ?? (keys === "k" ? undefined : null));
        const result = twin(x, ...args, ...(optional.length > 0 ? [options] : []));
        return isPlainObject(result) ? Object.values(result) : result;
      };
    }
  }
  return undefined;
}
