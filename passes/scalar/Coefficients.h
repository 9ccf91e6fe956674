// Written by tools/coefficients/generate.py. Polynomials start at the constant term.
#pragma once

#include <cstdint>

namespace oblea::scalar::coefficients {

/// exp(r) = 1 + r P(r), with weighted error 6.4e-08.
inline constexpr double expSingle[] = {0.999999463558197, 0.49999144673347473, 0.16668173670768738,
                                       0.041898537427186966, 0.008262639865279198};
/// expm1(r) = r + r^2 P(r), with weighted error 1.4e-08.
inline constexpr double expm1Single[] = {0.4999999701976776, 0.1666654646396637,
                                         0.04166743531823158, 0.00836625974625349,
                                         0.0013870660914108157};
/// expm1(r) = r + r^2 P(r), with weighted error 2.4e-10.
inline constexpr double expm1ForPow[] = {0.500000004423019,     0.16666666369869362,
                                         0.04166636060090902,   0.008333389472134942,
                                         0.0013940654266570013, 0.0001984585351430632};
/// expm1(r) = r + r^2 P(r), with weighted error 2.8e-19.
inline constexpr double expm1Double[] = {0.5,
                                         0.16666666666666677,
                                         0.041666666666666685,
                                         0.00833333333332175,
                                         0.0013888888888890299,
                                         0.00019841269885450006,
                                         2.4801587288847855e-05,
                                         2.7557245072570895e-06,
                                         2.7557320025850216e-07,
                                         2.510870454947796e-08,
                                         2.0896950652820568e-09};
/// log(1 + f) = f + f^2 P(f), with weighted error 3.0e-08.
inline constexpr double logSingle[] = {
    -0.49999991059303284, 0.33333948254585266, -0.25001785159111023, 0.19962158799171448,
    -0.16570086777210236, 0.14916880428791046, -0.1430920660495758,  0.0873894989490509};
/// 2 atanh(s) = 2 s + s^3 P(s^2), with weighted error 4.8e-12.
inline constexpr double atanhForPow[] = {0.666666656450926, 0.400003352822843, 0.28537302228908973,
                                         0.235822797021924};
/// 2 atanh(s) = 2 s + s^3 P(s^2), with weighted error 1.2e-18.
inline constexpr double atanhDouble[] = {
    0.6666666666666734,  0.3999999999941654,  0.2857142874206533, 0.22222198600051035,
    0.18183563163584912, 0.15314075663775203, 0.1479573608055265};
/// sin(r) = r + r^3 P(r^2), with weighted error 4.2e-09.
inline constexpr double sinSingle[] = {-0.16666653752326965, 0.008332104422152042,
                                       -0.00019507459364831448};
/// cos(r) = 1 + r^2 P(r^2), with weighted error 1.1e-10.
inline constexpr double cosSingle[] = {-0.5, 0.04166664555668831, -0.0013887298991903663,
                                       2.443021185172256e-05};
/// erf(x) = x + x P(x^2), with weighted error 4.1e-08.
inline constexpr double erfCentre[] = {0.12837912142276764, -0.37612318992614746,
                                       0.11280113458633423, -0.026709217578172684,
                                       0.00491491612046957, -0.0005619973526336253};
/// erf(x) = 1 - exp(P(x)), with weighted error 2.1e-09.
inline constexpr double erfTail[] = {
    -0.000568414805456996, -1.1261404752731323,  -0.639768660068512,    -0.10165189206600189,
    0.021119097247719765,  -0.00276200077496469, 0.00016682221030350775};

/// Sums to log(2). The first part times any exponent is exact.
inline constexpr double ln2Single[] = {0.693145751953125, 1.428606765330187e-06};
/// Sums to log(2). The first part times any exponent is exact.
inline constexpr double ln2Double[] = {0.6931471805598903, 5.497923018708371e-14};
/// Sums to pi / 2.
inline constexpr double halfPiSingle[] = {1.5707963705062866, -4.371138828673793e-08,
                                          -1.7151245100058819e-15};
/// Sums to pi / 2. The first part times a 20-bit integer is exact.
inline constexpr double halfPiDouble[] = {1.5707963267341256, 6.077100506506192e-11};
/// The integer part of 2^230 * 2 / pi, lowest word first.
inline constexpr uint64_t twoOverPi[] = {0x10e4107f9458eaf7, 0x4d377036d8a5664f, 0x91054a7f09d5f47d,
                                         0x00000028be60db93};

} // namespace oblea::scalar::coefficients
